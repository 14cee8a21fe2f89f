#include "cli/top/rows.h"

#include <string.h>

#include "cli/top/own_rows.h"
#include "format/output/describe.h"
#include "format/output/hottest.h"
#include "format/summary/screen.h"
#include "recording/text/label.h"
#include "recording/transform/function_table.h"
#include "recording/transform/sums.h"

#define THREAD_NAME_COLUMNS 15
#define THREAD_FIGURES_COLUMNS (28 + THREAD_NAME_COLUMNS)

static void clear_row(void *entry)
{
	g_free(((struct top_row *)entry)->name);
	g_free(((struct top_row *)entry)->text);
	g_free(((struct top_row *)entry)->path);
}

static GArray *new_rows(void)
{
	GArray *rows = g_array_new(false, false, sizeof(struct top_row));

	g_array_set_clear_func(rows, clear_row);
	return rows;
}

static GArray *function_rows(const struct recording *recording, enum view_frames frames)
{
	struct function_table *table = function_table_of(recording, frames);
	GArray *rows = new_rows();

	for (guint index = 0; index < table->rows->len; index++) {
		const struct function_row *row = table->rows->pdata[index];
		bool has_file = row->file && row->name[0] != '[';
		struct top_row entry = {
			{ row->self, row->total },
			g_strdup(row->name),
			g_strdup_printf("%6.1f  %6.1f  %-6s  %s%s%s%s",
					describe_percent(row->self, recording->reported),
					describe_percent(row->total, recording->reported),
					row->kind, row->name, has_file ? " (" : "",
					has_file ? row->file : "", has_file ? ")" : ""),
		};

		g_array_append_val(rows, entry);
	}
	function_table_free(table);
	return rows;
}

typedef char *place_describer(const struct recording *recording, const struct sample *samples,
			      guint count, int columns);

static char *describe_hottest(const struct recording *recording, const struct sample *samples,
			      guint count, int columns)
{
	g_autoptr(GArray) hottest = hottest_functions(recording, samples, count, 1);

	return screen_cut_end(
		hottest->len ? g_array_index(hottest, struct hot_function, 0).label : "", columns);
}

static GArray *thread_rows(const struct recording *recording, uint64_t span_ns, int columns,
			   place_describer *describe)
{
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_BY_TRACK });
	GArray *rows = new_rows();

	for (guint first = 0, end; first < sums->len; first = end) {
		const struct sample *samples = &g_array_index(sums, struct sample, first);
		const struct thread *thread = recording_thread(recording, samples->thread);
		uint64_t count = 0;

		for (end = first; end < sums->len && samples[end - first].thread == samples->thread;
		     end++)
			count += samples[end - first].count;

		g_autofree char *place =
			describe(recording, samples, end - first, columns - THREAD_FIGURES_COLUMNS);
		g_autofree char *name =
			screen_cut_start(thread_shown_name(thread), THREAD_NAME_COLUMNS);
		struct top_row entry = {
			{ count, count },
			g_strdup(thread_shown_name(thread)),
			g_strdup_printf(
				"%6.1f %8d %8d  %s%*s  %s",
				describe_percent(count * recording->metadata.period_ns, span_ns),
				thread->pid, thread->tid, name,
				THREAD_NAME_COLUMNS - screen_width(name), "", place),
		};

		g_array_append_val(rows, entry);
	}
	return rows;
}

struct top_rows top_rows_new(const struct recording *recording, uint64_t span_ns, int columns)
{
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_ALL_THREADS });
	struct top_rows rows = {
		.lines = new_rows(),
		.threads = thread_rows(recording, span_ns, columns, describe_hottest),
		.own_threads = thread_rows(recording, span_ns, columns, own_rows_describe_hottest),
		.kinds = own_rows_describe_kinds(recording, sums, columns),
	};

	own_rows_add_lines(rows.lines, recording, sums, columns);
	for (enum view_frames frames = 0; frames < VIEW_KINDS; frames++)
		rows.functions[frames] = function_rows(recording, frames);
	return rows;
}

void top_rows_clear(struct top_rows *rows)
{
	g_clear_pointer(&rows->lines, g_array_unref);
	g_clear_pointer(&rows->threads, g_array_unref);
	g_clear_pointer(&rows->own_threads, g_array_unref);
	g_clear_pointer(&rows->kinds, g_free);
	for (enum view_frames frames = 0; frames < VIEW_KINDS; frames++)
		g_clear_pointer(&rows->functions[frames], g_array_unref);
}

static int compare_rows(const void *one_pointer, const void *other_pointer, void *pointer)
{
	const struct top_row *one = one_pointer, *other = other_pointer;
	int order = GPOINTER_TO_INT(pointer);

	for (int step = 0; order != TOP_BY_NAME && step < 2; step++)
		if (one->counts[order ^ step] != other->counts[order ^ step])
			return one->counts[order ^ step] > other->counts[order ^ step] ? -1 : 1;
	return strcmp(one->name, other->name);
}

GPtrArray *top_rows_list(GArray *rows, enum top_order order, const char *filter,
			 const struct recording *recording, int64_t wanted)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

	if (rows)
		g_array_sort_with_data(rows, compare_rows, GINT_TO_POINTER(order));
	for (guint index = 0; rows && index < rows->len && lines->len < wanted; index++) {
		struct top_row *row = &g_array_index(rows, struct top_row, index);

		own_rows_fetch_source(row, recording);

		g_autofree char **parts =
			strcasestr(row->text, filter) ? g_strsplit(row->text, "\n", 0) : NULL;

		for (char **part = parts; part && *part; part++)
			g_ptr_array_add(lines, *part);
	}
	return lines;
}
