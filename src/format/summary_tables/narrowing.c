/* Applies --frames own and --hide to the rows of a trace's tables, which have every frame. */
#include "format/summary_tables/summary_tables_private.h"
#include "recording/transform/sums.h"

bool summary_shows_frame(const struct summary_builder *builder, const struct frame *frame)
{
	return !frame->is_hidden && (frame->is_own || !summary_is_own(builder));
}

uint32_t summary_shared_stack(struct summary_builder *builder, uint32_t stack)
{
	void *first;

	if (!summary_is_narrowed(builder))
		return stack;

	struct view view = builder->options->view;

	view.depth = 0;

	g_autofree char *label = label_stack(&view, builder->recording, stack, "\n");

	if (g_hash_table_lookup_extended(builder->stacks_by_label, label, NULL, &first))
		return GPOINTER_TO_UINT(first);
	g_hash_table_insert(builder->stacks_by_label, g_steal_pointer(&label),
			    GUINT_TO_POINTER(stack));
	return stack;
}

struct shown_time {
	int64_t self_ns, total_ns;
	int64_t calls_by_own_code;
	guint last_stack;
};

/* By frame id. In the `own` view, stacks without own code count for nothing. */
static struct shown_time *sum_shown_times(const struct summary_builder *builder)
{
	const struct recording *recording = builder->recording;
	struct view view = { summary_is_own(builder) ? VIEW_OWN : VIEW_SCRIPT };
	struct shown_time *times = g_new0(struct shown_time, recording->frames->len);
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_ALL_THREADS });
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));

	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sum = &g_array_index(sums, struct sample, index);
		struct shown_time *time = NULL;

		view_stack(&view, recording, sum->stack, ids);
		for (guint at = 0; at < ids->len; at++) {
			uint32_t id = g_array_index(ids, uint32_t, at);

			if (!time && !summary_shows_frame(builder, recording_frame(recording, id)))
				continue;
			time = &times[id];
			time->total_ns += time->last_stack == index + 1 ? 0 : (int64_t)sum->count;
			time->last_stack = index + 1;
		}
		if (time)
			time->self_ns += (int64_t)sum->count;
	}
	for (guint index = 0; index < builder->tables[TABLE_CALLERS]->len; index++) {
		const struct caller_row *row =
			&g_array_index(builder->tables[TABLE_CALLERS], struct caller_row, index);
		int64_t *calls = &times[row->frame].calls_by_own_code;

		if (row->caller != TRACE_UNKNOWN && recording_frame(recording, row->caller)->is_own)
			*calls = summary_sum(*calls, row->calls);
	}
	return times;
}

GArray *summary_shown_calls(const struct summary_builder *builder)
{
	GArray *all = builder->tables[TABLE_CALLS];

	if (!summary_is_narrowed(builder))
		return g_array_ref(all);

	g_autofree struct shown_time *times = sum_shown_times(builder);
	GArray *rows = g_array_new(false, false, sizeof(struct call_row));

	for (guint index = 0; index < all->len; index++) {
		struct call_row row = g_array_index(all, struct call_row, index);
		const struct shown_time *time = &times[row.frame];

		if (!summary_shows_frame(builder, recording_frame(builder->recording, row.frame))) {
			if (!time->total_ns)
				continue;
			/* Only its calls from own code count, and their longest is not known. */
			if (time->calls_by_own_code != row.calls)
				row = (struct call_row){ row.frame, time->calls_by_own_code };
			row.total_ns = time->total_ns;
		}
		row.self_ns = time->self_ns;
		row.earlier_self_ns = MIN(row.earlier_self_ns, row.self_ns);
		g_array_append_val(rows, row);
	}
	return rows;
}
