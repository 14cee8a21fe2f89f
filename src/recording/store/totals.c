/* The tables behind the views `functions` and `own_lines`, which each commit brings up to date. */
#include "recording/store/store_private.h"

#include "recording/own/lines.h"
#include "recording/transform/function_table.h"
#include "recording/transform/sums.h"

static bool is_wanted(const struct store *store, const char *view)
{
	return !store->contents.only_view || g_str_equal(store->contents.only_view, view);
}

static void write_functions(struct store *store, const GArray *sums)
{
	function_table_add(store->functions, sums);
	for (guint id = 0; id < store->functions->rows->len; id++) {
		struct function_row *row = store->functions->rows->pdata[id];

		if (row->has_changed)
			STORE_INSERT(store, "functions", number(id), text(row->kind),
				     text(row->name), text(row->file), number(row->self),
				     number(row->total));
		row->has_changed = false;
	}
}

static void write_own_lines(struct store *store, const GArray *sums)
{
	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sum = &g_array_index(sums, struct sample, index);

		own_lines_add(store->own_lines, sum->stack, sum->count);
	}
	for (guint id = 0; id < store->own_lines->rows->len; id++) {
		struct own_line *line = store->own_lines->rows->pdata[id];
		const struct own_callee *callee = line->dearest_by_total;

		if (line->has_changed)
			STORE_INSERT(store, "own_lines", number(id), text(line->file),
				     number(line->line), text(line->function), number(line->self),
				     number(line->total),
				     text(callee ? callee->frame->plain_name : NULL));
		line->has_changed = false;
	}
}

void store_write_totals(struct store *store)
{
	const struct recording *recording = store->recording;

	if (!is_wanted(store, "functions") && !is_wanted(store, "own_lines"))
		return;
	/* A revised frame moves its samples to another row, so everything is counted again. */
	if (store->summed_revisions != recording->revised->len) {
		function_table_reset(store->functions);
		own_lines_reset(store->own_lines);
		store->summed_samples = 0;
		store->summed_revisions = recording->revised->len;
	}

	g_autoptr(GArray) sums =
		sums_new(recording, (struct sums_grouping){ .first = store->summed_samples });

	store->summed_samples = recording->samples->len;
	if (is_wanted(store, "functions"))
		write_functions(store, sums);
	if (is_wanted(store, "own_lines"))
		write_own_lines(store, sums);
}
