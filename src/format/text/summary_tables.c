#include "format/text/summary_tables.h"

#include <inttypes.h>

#include "format/text/flow.h"
#include "format/text/text_table.h"
#include "recording/heap.h"

#define FUNCTIONS_IN_DETAIL 5
#define CALLERS_SHOWN 5
#define CAUSE_FRAMES 8

struct stack_writer {
	const struct recording *recording;
	const struct summary_table *summary;
	struct view view;
};

static void write_stack(void *context, size_t row, FILE *file)
{
	const struct stack_writer *writer = context;
	g_autofree char *text =
		label_stack(&writer->view, writer->recording,
			    g_array_index(writer->summary->keys, uint32_t, row), "\n        ");

	if (*text)
		fprintf(file, "        %s\n", text);
}

static void write_latencies(const struct table *table, FILE *file)
{
	int64_t most = 1;

	for (size_t index = 0; index < table_row_count(table); index++)
		most = MAX(most, table_row(table, index)[2].integer);
	for (size_t index = 0; index < table_row_count(table); index++) {
		const struct cell *row = table_row(table, index);
		g_autofree char *from = table_format_duration(row[0].integer),
				*to = table_format_duration(row[1].integer);

		fprintf(file, "%11s -> %-8s %10" PRId64, from, to, row[2].integer);
		text_table_write_bar(row[2].integer, most, file);
	}
}

static void write_callers(const struct table *table, FILE *file)
{
	size_t count = table_row_count(table);

	for (size_t index = 0; index < MIN(count, CALLERS_SHOWN); index++) {
		const struct cell *row = table_row(table, index);

		if (row[0].integer)
			fprintf(file, "%11" PRId64 " from %s\n", row[0].integer,
				g_str_equal(row[2].text, "-") ? "outside what is traced"
							      : row[2].text);
	}
	if (count > CALLERS_SHOWN)
		fprintf(file, "%11s and from %zu more: --table callers has all\n", "",
			count - CALLERS_SHOWN);
}

static void write_functions(const struct recording *recording, const struct summary_table *summary,
			    bool own_only, FILE *file)
{
	struct function_details *details = function_details_new(recording);

	for (guint index = 0, shown = 0; index < summary->keys->len && shown < FUNCTIONS_IN_DETAIL;
	     index++) {
		uint32_t frame = g_array_index(summary->keys, uint32_t, index);
		g_autoptr(Table) latencies = function_details_latencies(details, frame);
		g_autoptr(Table) callers = function_details_callers(details, frame);

		if (!table_row_count(latencies) ||
		    (own_only && !recording_frame(recording, frame)->is_own))
			continue;
		fprintf(file, "\nLatency and callers of %s\n",
			table_row(summary->table, index)[summary->table->columns->len - 1].text);
		write_latencies(latencies, file);
		write_callers(callers, file);
		shown++;
	}
	function_details_free(details);
}

static void write_sizes(const struct table *table, FILE *file)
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
	g_autoptr(GHashTable) sizes = heap_sizes_new(recording);

	fprintf(file, "\n%s%s\n", summary->title, summary->keys->len ? "" : ": none");
	for (guint index = 0; index < summary->keys->len; index++) {
		g_autoptr(Table) histogram = heap_sizes_table(
			recording, sizes, g_array_index(summary->keys, uint32_t, index));

		write_operation(table_row(summary->table, index), summary->table->columns->len,
				file);
		write_sizes(histogram, file);
	}
	text_table_write_left_out(summary->table->rows_left_out, file);
}

/* `view` applies to the stacks under its rows. */
static void write_summary(const struct view *view, const struct recording *recording,
			  const struct summary_table *summary, FILE *file)
{
	struct stack_writer stacks = { recording, summary, *view };

	fprintf(file, "\n%s%s\n", summary->title, summary->keys->len ? "" : ": none");
	if (summary->keys->len)
		text_table_write_columns(summary->table,
					 summary->detail == DETAIL_STACK ? write_stack : NULL,
					 &stacks, file);
}

void summary_text_write(const struct report_options *options, const struct recording *recording,
			FILE *file)
{
	g_autoptr(GArray) summaries = summary_tables_new_for_text(options, recording);
	struct flow_log flow = { options->view };
	bool is_own = options->view.frames == VIEW_OWN && summary_has_own_code(recording);

	if (!options->no_heading)
		flow_log_write(&flow, recording, 0, file);
	flow_log_clear(&flow);
	for (guint index = 0; index < summaries->len; index++) {
		const struct summary_table *summary =
			&g_array_index(summaries, struct summary_table, index);
		uint32_t depth = options->view.depth ?: summary->is_brief ? CAUSE_FRAMES : 0;

		write_summary(&(struct view){ is_own ? VIEW_OWN : VIEW_SCRIPT, .depth = depth },
			      recording, summary, file);
		if (summary->detail == DETAIL_FUNCTION)
			write_functions(recording, summary, is_own, file);
	}
}

void summary_text_write_heap(const struct report_options *options,
			     const struct recording *recording, FILE *file)
{
	g_autoptr(GArray) all = summary_tables_new_for_text(options, recording);
	const struct summary_table *summaries = (const void *)all->data;

	if (options->view.by_stack)
		write_summary(&options->view, recording, &summaries[BY_STACK], file);
	else
		write_operations(recording, &summaries[BY_OPERATION], file);
}
