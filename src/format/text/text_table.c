#include "format/text/text_table.h"

#include <inttypes.h>

#include "format/output/describe.h"
#include "format/output/stable_text.h"

#define BAR_WIDTH 40

/* The columns of the SQL view `functions`. */
enum {
	KIND,
	FUNCTION,
	FILE_NAME,
	SELF,
	TOTAL
};

static int width_of(const char *text)
{
	int width = 0;

	for (; *text; text = g_utf8_next_char(text)) {
		gunichar character = g_utf8_get_char(text);

		width += g_unichar_iswide(character) ? 2 : !g_unichar_iszerowidth(character);
	}
	return width;
}

static void write_padded(const char *text, int width, bool right, bool last, FILE *file)
{
	int padding = width - width_of(text);

	fprintf(file, "%*s%s%*s%s", right ? padding : 0, "", text, right || last ? 0 : padding, "",
		last ? "\n" : "  ");
}

void text_table_write_left_out(size_t count, FILE *file)
{
	if (count)
		fprintf(file, "... and %zu more. --top 0 shows all.\n", count);
}

void text_table_write_columns(const struct table *table, row_follower *follow, void *context,
			      FILE *file)
{
	guint count = table->columns->len;
	g_autofree int *widths = g_new0(int, count);
	g_autofree bool *has_text = g_new0(bool, count);
	g_autoptr(GString) text = g_string_new(NULL);

	for (guint index = 0; index < table->cells->len; index++) {
		const struct cell *cell = &g_array_index(table->cells, struct cell, index);

		cell_format(cell, text);
		widths[index % count] = MAX(widths[index % count], width_of(text->str));
		has_text[index % count] |= cell->type == CELL_TEXT;
	}
	for (guint column = 0; column < count; column++) {
		g_autofree char *name = g_ascii_strup(table->columns->pdata[column], -1);

		widths[column] = MAX(widths[column], width_of(name));
		write_padded(name, widths[column], !has_text[column], column + 1 == count, file);
	}
	for (guint index = 0; index < table->cells->len; index++) {
		guint column = index % count;

		cell_format(&g_array_index(table->cells, struct cell, index), text);
		write_padded(text->str, widths[column], !has_text[column], column + 1 == count,
			     file);
		if (follow && column + 1 == count)
			follow(context, index / count, file);
	}
	text_table_write_left_out(table->rows_left_out, file);
}

static void write_function(const char *kind, const char *name, const char *source, FILE *file)
{
	/* The name of a function without a symbol already contains its module. */
	bool repeats = source && name[0] == '[' && g_str_has_prefix(name + 1, source);

	fprintf(file, source && !repeats ? "  %-6s  %s (%s)\n" : "  %-6s  %s\n", kind, name,
		source);
}

static void write_functions(const struct table *table, uint64_t whole, FILE *file)
{
	int width = MAX(snprintf(NULL, 0, "%" PRIu64, whole), (int)strlen("TOTAL"));

	fprintf(file, " SELF%%  TOTAL%%  %*s  %*s  KIND    FUNCTION\n", width, "SELF", width,
		"TOTAL");
	for (size_t index = 0; index < table_row_count(table); index++) {
		const struct cell *row = table_row(table, index);

		fprintf(file, "%6.1f  %6.1f  %*" PRId64 "  %*" PRId64,
			describe_percent(row[SELF].integer, whole),
			describe_percent(row[TOTAL].integer, whole), width, row[SELF].integer,
			width, row[TOTAL].integer);
		write_function(row[KIND].text, row[FUNCTION].text, row[FILE_NAME].text, file);
	}
	text_table_write_left_out(table->rows_left_out, file);
}

void text_table_write(const struct report_options *options, const struct recording *recording,
		      FILE *file)
{
	g_autoptr(Table) table = table_of_recording(options, recording);

	if (g_str_equal(options->table, "functions"))
		write_functions(table, recording->reported, file);
	else
		text_table_write_columns(table, NULL, NULL, file);
}

static void write_change(const struct change *change, FILE *file)
{
	fprintf(file, "%6.1f %6.1f %+7.1f%c", change->percents[SIDE_BEFORE],
		change->percents[SIDE_AFTER], change->points, change->is_noise ? '~' : ' ');
}

void text_table_write_comparison(const struct report_options *options,
				 const struct comparison *comparison, FILE *file)
{
	g_autoptr(GArray) rows =
		comparison_rows(comparison, options->view.frames, options->by_total);
	guint shown = MIN(rows->len, options->rows ?: G_MAXUINT);

	for (enum side side = 0; side < SIDES; side++) {
		g_autofree char *line = describe_side(comparison, side, stable_text_totals);

		fprintf(file, "%s\n", line);
	}
	fprintf(file, "%s%s\n\n", describe_scale(comparison),
		comparison->knows_noise ? " ~ marks a change within sampling noise." : "");
	fputs("------- SELF % -------   ------ TOTAL % -------\n"
	      "BEFORE  AFTER  CHANGE    BEFORE  AFTER  CHANGE   KIND    FUNCTION\n",
	      file);
	for (guint index = 0; index < shown; index++) {
		const struct comparison_row *row =
			&g_array_index(rows, struct comparison_row, index);

		write_change(&row->self, file);
		fputs("   ", file);
		write_change(&row->total, file);
		write_function(row->kind, row->name, row->file, file);
	}
	text_table_write_left_out(rows->len - shown, file);
}

void text_table_write_bar(uint64_t count, uint64_t most, FILE *file)
{
	g_autofree char *bar =
		g_strnfill((size_t)(BAR_WIDTH * describe_percent(count, most) / 100), '*');

	fprintf(file, " |%-*s|\n", BAR_WIDTH, bar);
}

void text_table_write_weights(const struct recording *recording, FILE *file)
{
	const GArray *ranges = recording->weights;
	uint64_t most = 1;

	for (guint index = 0; index < ranges->len; index++)
		most = MAX(most, g_array_index(ranges, struct weight_range, index).count);
	if (ranges->len)
		fprintf(file, "%13s    %-13s %10s %14s\n", "FROM", "TO", "EVENTS", "SUM");
	for (guint index = 0; index < ranges->len; index++) {
		const struct weight_range *range =
			&g_array_index(ranges, struct weight_range, index);

		fprintf(file, "%13" PRIu64 " -> %-13" PRIu64 " %10" PRIu64 " %14" PRIu64,
			range->low, range->low ? 2 * range->low - 1 : 0, range->count, range->sum);
		text_table_write_bar(range->count, most, file);
	}
}
