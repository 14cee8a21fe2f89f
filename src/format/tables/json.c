/* A table as a JSON array of objects, one on each line. */
#include "format/output/json_text.h"
#include "format/output/table.h"
#include "format/text/dump.h"

static void write_cell(const struct cell *cell, GString *scratch, FILE *file)
{
	if (cell->type == CELL_TEXT || cell->type == CELL_NULL) {
		g_autofree char *quoted = json_text_quote(cell->text);

		fputs(quoted, file);
	} else {
		cell_format(cell, scratch);
		fputs(scratch->str, file);
	}
}

/* Frees the table. */
static void write_table(struct table *table, FILE *file)
{
	g_autoptr(GString) scratch = g_string_new(NULL);

	fputc('[', file);
	for (size_t row = 0; row < table_row_count(table); row++) {
		fputs(row ? ",\n{" : "\n{", file);
		for (guint column = 0; column < table->columns->len; column++) {
			fprintf(file, "%s\"%s\": ", column ? ", " : "",
				(const char *)table->columns->pdata[column]);
			write_cell(&table_row(table, row)[column], scratch, file);
		}
		fputc('}', file);
	}
	fputs("\n]\n", file);
	table_free(table);
}

static void write_json(const struct report_options *options, const struct recording *recording,
		       FILE *file)
{
	if (options->as_dump)
		dump_write_json(&options->view, recording, file);
	else
		write_table(table_of_recording(options, recording), file);
}

static void write_comparison(const struct report_options *options,
			     const struct comparison *comparison, FILE *file)
{
	write_table(table_of_comparison(options, comparison), file);
}

const struct format json_format = { .name = "json",
				    .ending = ".json",
				    .write = write_json,
				    .write_comparison = write_comparison,
				    .traits = FORMAT_TABLE };
