#include "format/text/allocations.h"

#include <inttypes.h>

#include "format/text/summary_tables.h"
#include "format/text/text_table.h"
#include "recording/heap.h"

static void write_histogram(const struct table *table, FILE *file)
{
	int64_t most = 1;

	for (size_t index = 0; index < table_row_count(table); index++)
		most = MAX(most, table_row(table, index)[2].integer);
	fprintf(file, "%9s    %-8s %11s %10s\n", "SIZE", "", "BLOCKS", "BYTES");
	for (size_t index = 0; index < table_row_count(table); index++) {
		const struct cell *row = table_row(table, index);
		g_autofree char *from = heap_format_bytes(row[0].integer),
				*to = heap_format_bytes(row[1].integer),
				*bytes = heap_format_bytes(row[3].integer);

		fprintf(file, "%9s -> %-8s %11" PRId64 " %10s", from, to, row[2].integer, bytes);
		text_table_write_bar(row[2].integer, most, file);
	}
}

/* A row has bytes, blocks, perhaps two ages, and then the operation's three parts. */
static void write_operation(const struct cell *row, guint columns, FILE *file)
{
	const struct cell *operation = row + columns - 3;
	g_autoptr(GString) text = g_string_new(NULL);

	cell_format(&row[0], text);
	fprintf(file, "\n%s, %s, %s: %s in %" PRId64 " block%s", operation[2].text,
		operation[0].text, operation[1].text, text->str, row[1].integer,
		row[1].integer == 1 ? "" : "s");
	for (const struct cell *age = row + 2; age < operation; age++) {
		cell_format(age, text);
		fprintf(file, age == row + 2 ? "; mean age %s" : ", oldest %s", text->str);
	}
	fputc('\n', file);
}

static void write_operations(const struct recording *recording, const struct summary_table *summary,
			     FILE *file)
{
	struct heap_sizes *sizes = heap_sizes_new(recording);

	fprintf(file, "\n%s%s\n", summary->title, summary->keys->len ? "" : ": none");
	for (guint index = 0; index < summary->keys->len; index++) {
		g_autoptr(Table) histogram =
			heap_sizes_table(sizes, g_array_index(summary->keys, uint32_t, index));

		write_operation(table_row(summary->table, index), summary->table->columns->len,
				file);
		write_histogram(histogram, file);
	}
	text_table_write_left_out(summary->table->rows_left_out, file);
	heap_sizes_free(sizes);
}

void heap_text_write(const struct report_options *options, const struct recording *recording,
		     FILE *file)
{
	g_autoptr(GArray) all = summary_tables_new(options, recording);
	const struct summary_table *summaries = (const void *)all->data;

	if (options->view.by_stack)
		summary_text_write_one(&options->view, recording, &summaries[BY_STACK], file);
	else
		write_operations(recording, &summaries[BY_OPERATION], file);
}
