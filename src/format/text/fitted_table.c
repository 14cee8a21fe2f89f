#include "format/text/fitted_table.h"

#include <inttypes.h>

#include "format/output/describe.h"
#include "format/summary/screen.h"
#include "format/text/text_table.h"
#include "recording/heap.h"
#include "recording/text/label.h"
#include "recording/text/loss_wording.h"
#include "recording/text/thread_labels.h"

#define GAP 2
/* Names are cut to the first width before columns are left out, and to the second at most. */
#define TEXT_COMFORT_COLUMNS 24
#define TEXT_MIN_COLUMNS 16

struct column {
	char *title;
	GPtrArray *cells; /* of strings */
	int width;
	bool is_text;
	bool keeps_end; /* a path or a folded stack, which is cut at its start */
	bool is_minor; /* it is among the first to be left out */
	bool is_uniform; /* every row has the same */
};

struct fitting {
	const struct report_options *options;
	const struct recording *recording;
	const char *view;
	const struct table *table;
	GPtrArray *columns;
	GString *uniform, *left_out; /* what is said of the columns that were taken out */
	GHashTable *labels; /* see thread_labels_new() */
};

static void free_column(void *pointer)
{
	struct column *column = pointer;

	g_free(column->title);
	g_ptr_array_unref(column->cells);
	g_free(column);
}

static bool is_one_of(const char *name, const char *const *names)
{
	return g_strv_contains(names, name);
}

#define IS_ONE_OF(name, ...) is_one_of(name, (const char *const[]){ __VA_ARGS__, NULL })

static int find_column(const struct table *table, const char *name)
{
	guint index;

	return g_ptr_array_find_with_equal_func(table->columns, name, g_str_equal, &index)
		       ? (int)index
		       : -1;
}

/* The cell of that column in the row, or NULL if there is none or it is empty. */
static const struct cell *find_cell(const struct table *table, size_t row, const char *name)
{
	int column = find_column(table, name);
	const struct cell *cell = column < 0 ? NULL : &table_row(table, row)[column];

	return cell && cell->type != CELL_NULL ? cell : NULL;
}

/* Whether the column counts in the recording's unit. */
static bool is_amount(const struct fitting *fitting, const char *name)
{
	return IS_ONE_OF(name, "self", "total") ||
	       (g_str_equal(name, "count") && g_str_equal(fitting->view, "samples"));
}

static char *format_integer(const struct fitting *fitting, const char *name, int64_t value)
{
	struct unit unit = recording_unit(fitting->recording);

	if (value < 0 || IS_ONE_OF(name, "pid", "tid", "waker_tid", "line", "caller", "value") ||
	    g_str_has_suffix(name, "stack"))
		return g_strdup_printf("%" PRId64, value);
	if (g_str_has_suffix(name, "_address") || g_str_equal(name, "file_offset"))
		return g_strdup_printf("%#" PRIx64, (uint64_t)value);
	/* Moments need more digits than durations, to be told apart. */
	if (IS_ONE_OF(name, "start_ns", "woken_ns", "end_ns", "start_boot_ns") ||
	    (g_str_equal(name, "time_ns") && find_column(fitting->table, "state") < 0))
		return g_strdup_printf("%.3f s", (double)value / 1e9);
	if (g_str_has_suffix(name, "_ns"))
		return value ? amount_duration(value) : g_strdup("0");
	if (g_str_has_suffix(name, "bytes") ||
	    (g_str_equal(name, "bucket") && !g_str_equal(fitting->view, "weights")))
		return value ? heap_format_bytes(value) : g_strdup("0");
	if (is_amount(fitting, name) && unit.scale != SCALE_OTHER && value)
		return amount_in_unit(unit, value);
	return amount_number(value);
}

/* The name that the program gave the row's thread, if the recording has one. */
static const char *shown_thread_name(const struct fitting *fitting, size_t row, const char *name)
{
	const struct recording *recording = fitting->recording;
	const struct cell *tid = find_cell(fitting->table, row, "tid");

	for (guint index = recording->threads->len; tid && index--;) {
		const struct thread *thread = recording_thread(recording, index);

		if (thread->tid != tid->integer || !g_str_equal(thread->name, name))
			continue;

		const struct thread *label = recording_thread(
			recording, thread_labels_get(fitting->labels, recording, index));

		return thread_shown_name(g_str_equal(label->name, name) ? label : thread);
	}
	return name;
}

/* The column that is joined to this one as ":LINE", or NULL. */
static const char *line_column_of(const char *name)
{
	return g_str_equal(name, "file")	  ? "line"
	       : g_str_equal(name, "caller_file") ? "caller_line"
						  : NULL;
}

static char *format_text(const struct fitting *fitting, size_t row, const char *name,
			 const char *text)
{
	const char *line_name = line_column_of(name);
	const struct cell *line = line_name ? find_cell(fitting->table, row, line_name) : NULL;

	if (line)
		return g_strdup_printf("%s:%" PRId64, text, line->integer);
	if (g_str_equal(name, "thread") && !g_str_equal(fitting->view, "threads"))
		return g_strdup(shown_thread_name(fitting, row, text));
	return fitting->options->frames_given ? g_strdup(text) : label_without_address(text);
}

static char *format_cell(const struct fitting *fitting, size_t row, guint column)
{
	const struct cell *cell = &table_row(fitting->table, row)[column];
	const char *name = fitting->table->columns->pdata[column];

	if (cell->type == CELL_TEXT)
		return format_text(fitting, row, name, cell->text);
	if (cell->type == CELL_INTEGER)
		return format_integer(fitting, name, cell->integer);
	return cell->type == CELL_REAL ? g_strdup_printf("%.1f", cell->real) : g_strdup("");
}

static char *title_of(const struct table *table, const char *name)
{
	GString *title = g_string_new(name);
	g_autofree char *stem = g_strndup(name, strcspn(name, "_"));
	g_autofree char *count = g_strconcat(stem, "_count", NULL);

	if (g_str_has_suffix(name, "_ns") ||
	    (g_str_has_suffix(name, "_bytes") && find_column(table, count) < 0))
		g_string_truncate(title, (size_t)(strrchr(name, '_') - name));
	g_string_replace(title, "_pct", "%", 1);
	return g_string_free(g_string_ascii_up(title), false);
}

static struct column *add_column(struct fitting *fitting, char *title)
{
	struct column *column = g_new(struct column, 1);

	*column = (struct column){ title, g_ptr_array_new_with_free_func(g_free),
				   screen_width(title), .is_uniform = true };
	g_ptr_array_add(fitting->columns, column);
	return column;
}

static void add_cell(struct column *column, char *text)
{
	column->width = MAX(column->width, screen_width(text));
	column->is_uniform &= !column->cells->len || g_str_equal(text, column->cells->pdata[0]);
	g_ptr_array_add(column->cells, text);
}

static void add_view_column(struct fitting *fitting, guint index)
{
	const struct table *table = fitting->table;
	const char *name = table->columns->pdata[index];
	struct column *column = add_column(fitting, title_of(table, name));

	column->keeps_end = IS_ONE_OF(name, "file", "caller_file", "path", "cause");
	column->is_minor = IS_ONE_OF(name, "stack", "waker_stack", "waker_tid") ||
			   g_str_has_suffix(name, "_count") ||
			   (g_str_equal(fitting->view, "allocation_stacks") &&
			    IS_ONE_OF(name, "pid", "thread", "type"));
	for (size_t row = 0; row < table_row_count(table); row++) {
		column->is_text |= table_row(table, row)[index].type == CELL_TEXT;
		add_cell(column, format_cell(fitting, row, index));
	}
}

static void add_share_column(struct fitting *fitting, const char *name, const char *title)
{
	struct column *column = add_column(fitting, g_strdup(title));

	for (size_t row = 0; row < table_row_count(fitting->table); row++) {
		const struct cell *cell = find_cell(fitting->table, row, name);

		add_cell(column,
			 g_strdup_printf("%.1f", describe_percent(cell ? cell->integer : 0,
								  fitting->recording->reported)));
	}
	column->is_uniform = false;
}

static void add_columns(struct fitting *fitting)
{
	const struct table *table = fitting->table;
	bool has_shares = find_column(table, "self") >= 0 && find_column(table, "total") >= 0;

	if (has_shares) {
		add_share_column(fitting, "self", "SELF%");
		add_share_column(fitting, "total", "TOTAL%");
		add_view_column(fitting, find_column(table, "self"));
	}
	for (guint index = 0; index < table->columns->len; index++) {
		const char *name = table->columns->pdata[index];
		bool is_joined =
			index && !g_strcmp0(line_column_of(table->columns->pdata[index - 1]), name);

		if (!is_joined && !(has_shares && is_amount(fitting, name)))
			add_view_column(fitting, index);
	}
}

/* With text columns cut to `text_width`. */
static int width_with(const struct fitting *fitting, int text_width)
{
	int width = -GAP;

	for (guint index = 0; index < fitting->columns->len; index++) {
		const struct column *column = fitting->columns->pdata[index];

		width += GAP + (column->is_text ? MIN(column->width, text_width) : column->width);
	}
	return width;
}

static void take_out_uniform_columns(struct fitting *fitting)
{
	for (guint index = 0; index < fitting->columns->len && fitting->columns->len > 1;) {
		const struct column *column = fitting->columns->pdata[index];
		const char *value = column->cells->pdata[0];
		bool is_figure = !column->is_text && !IS_ONE_OF(column->title, "PID", "TID") &&
				 !IS_ONE_OF(value, "", "0", "0.0");

		/* One row is uniform throughout, but is still best read as a row. */
		if (!column->is_uniform || is_figure || (*value && column->cells->len == 1)) {
			index++;
			continue;
		}
		if (*value)
			g_string_append_printf(fitting->uniform, "%s %s %s",
					       fitting->uniform->len ? "," : "", column->title,
					       value);
		g_ptr_array_remove_index(fitting->columns, index);
	}
}

/* From the right, until the rest fits. */
static void leave_out_columns(struct fitting *fitting, int limit, bool only_minor)
{
	for (guint index = fitting->columns->len - 1;
	     index && width_with(fitting, TEXT_MIN_COLUMNS) > limit; index--) {
		const struct column *column = fitting->columns->pdata[index];

		if (only_minor && !column->is_minor)
			continue;
		g_string_prepend(fitting->left_out, fitting->left_out->len ? ", " : "");
		g_string_prepend(fitting->left_out, column->title);
		g_ptr_array_remove_index(fitting->columns, index);
	}
}

static void fit(struct fitting *fitting, int limit)
{
	GPtrArray *columns = fitting->columns;
	int text_width = limit;

	if (width_with(fitting, TEXT_COMFORT_COLUMNS) > limit)
		take_out_uniform_columns(fitting);
	leave_out_columns(fitting, limit, true);
	leave_out_columns(fitting, limit, false);
	while (text_width > TEXT_MIN_COLUMNS && width_with(fitting, text_width) > limit)
		text_width--;
	for (guint index = 0; index < columns->len; index++) {
		struct column *column = columns->pdata[index];

		column->width = column->is_text ? MIN(column->width, text_width) : column->width;
	}
}

/* Row 0 is that of the titles. */
static void write_row(const GPtrArray *columns, size_t row, FILE *file)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (guint index = 0; index < columns->len; index++) {
		const struct column *column = columns->pdata[index];
		const char *whole = row ? column->cells->pdata[row - 1] : column->title;
		g_autofree char *text = column->keeps_end ? screen_cut_start(whole, column->width)
							  : screen_cut_end(whole, column->width);
		int padding = column->width - screen_width(text);

		g_string_append_printf(line, "%*s%s%*s", column->is_text ? 0 : padding, "", text,
				       (column->is_text ? padding : 0) + GAP, "");
	}
	fprintf(file, "%s\n", g_strchomp(line->str));
}

static void write_paragraph(const struct report_options *options, const char *lead,
			    const char *text, FILE *file)
{
	struct screen screen = screen_new(options);

	screen_paragraph(&screen, lead, text);
	screen_finish(&screen, file);
}

/* These two views are sentences, and not figures. */
static void write_sentences(const struct report_options *options, const struct recording *recording,
			    bool are_losses, FILE *file)
{
	for (guint index = 0; are_losses && index < recording->losses->len; index++) {
		g_autofree char *text = loss_wording_describe(
			recording, &g_array_index(recording->losses, struct loss, index));

		write_paragraph(options, "- ", text, file);
	}
	for (guint index = 0; !are_losses && index < recording->notes->len; index++)
		write_paragraph(options, "- ", recording->notes->pdata[index], file);
}

void fitted_table_write(const struct report_options *options, const struct recording *recording,
			const char *view, const struct table *table, FILE *file)
{
	g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(free_column);
	g_autoptr(GString) uniform = g_string_new(NULL);
	g_autoptr(GString) left_out = g_string_new(NULL);
	g_autoptr(GHashTable) labels = thread_labels_new(recording);
	struct fitting fitting = { options, recording, view,	 table,
				   columns, uniform,   left_out, labels };

	if (!table_row_count(table)) {
		fprintf(file, "The table '%s' has no rows.\n", view);
		return;
	}
	if (IS_ONE_OF(view, "losses", "notes")) {
		write_sentences(options, recording, g_str_equal(view, "losses"), file);
		return;
	}
	add_columns(&fitting);
	/* The values of `about`, such as a command line, are no use when cut. */
	if (!g_str_equal(view, "about"))
		fit(&fitting, MAX(options->terminal_columns, SCREEN_COLUMNS));
	for (size_t row = 0; row <= table_row_count(table); row++)
		write_row(columns, row, file);
	text_table_write_left_out(table->rows_left_out, file);
	if (uniform->len)
		write_paragraph(options, "In every row shown: ", uniform->str + 1, file);

	g_autofree char *missing =
		g_strdup_printf("No room for %s. --format text shows every column.", left_out->str);

	if (left_out->len)
		write_paragraph(options, "", missing, file);
}
