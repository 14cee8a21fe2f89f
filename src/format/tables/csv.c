/* A table as RFC 4180 CSV, with a header row. */

#include "format/output/table.h"

static void write_text(const char *text, FILE *file)
{
	char first = text[strspn(text, " ")];
	/* Some locales' spreadsheets split at semicolons. */
	bool quoted = strpbrk(text, "\",;");

	if (quoted)
		fputc('"', file);
	/* A spreadsheet would evaluate such a cell as a formula. */
	if (first && strchr("=+-@", first))
		fputc('\'', file);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', file);
		fputc(*text, file);
	}
	if (quoted)
		fputc('"', file);
}

/* Frees the table. */
static void write_table(struct table *table, FILE *file)
{
	g_autoptr(GString) text = g_string_new(NULL);
	guint columns = table->columns->len;

	for (guint column = 0; column < columns; column++)
		fprintf(file, "%s%c", (const char *)table->columns->pdata[column],
			column + 1 < columns ? ',' : '\n');
	for (size_t row = 0; row < table_row_count(table); row++) {
		for (guint column = 0; column < columns; column++) {
			const struct cell *cell = &table_row(table, row)[column];

			cell_format(cell, text);
			if (cell->type == CELL_TEXT)
				write_text(text->str, file);
			else
				fputs(text->str, file);
			fputc(column + 1 < columns ? ',' : '\n', file);
		}
	}
	table_free(table);
}

static void write_csv(const struct report_options *options, const struct recording *recording,
		      FILE *file)
{
	write_table(table_of_recording(options, recording), file);
}

static void write_comparison(const struct report_options *options,
			     const struct comparison *comparison, FILE *file)
{
	write_table(table_of_comparison(options, comparison), file);
}

const struct format csv_format = { .name = "csv",
				   .ending = ".csv",
				   .write = write_csv,
				   .write_comparison = write_comparison,
				   .traits = FORMAT_TABLE };
