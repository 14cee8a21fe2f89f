#include "format/text/flow.h"

#include <inttypes.h>

#include "format/summary_tables/summary_tables.h"
#include "recording/pair.h"

/* A call whose entry was seen, and that has not returned. */
struct open_call {
	int64_t depth;
	int64_t shown_depth; /* of its callees */
	bool is_own;
};

static GArray *open_calls_of(struct flow_log *log, const struct step_row *step)
{
	void *key = pair_key((uint32_t)step->pid, (uint32_t)step->tid);

	if (!log->threads)
		log->threads =
			g_hash_table_new_full(pair_hash, NULL, NULL, (GDestroyNotify)g_array_unref);
	if (!g_hash_table_contains(log->threads, key))
		g_hash_table_insert(log->threads, key,
				    g_array_new(false, false, sizeof(struct open_call)));
	return g_hash_table_lookup(log->threads, key);
}

/* The step's indent among the calls that the view shows, or -1 if it is left out. */
static int64_t narrow(struct flow_log *log, const struct step_row *step, const struct frame *frame)
{
	GArray *open = open_calls_of(log, step);
	struct open_call caller = { 0 };

	/* Returns may have been lost, so calls end by their depths. */
	while (open->len &&
	       g_array_index(open, struct open_call, open->len - 1).depth >= step->depth)
		g_array_set_size(open, open->len - 1);
	if (open->len)
		caller = g_array_index(open, struct open_call, open->len - 1);

	bool is_shown = !frame->is_hidden &&
			(log->view.frames != VIEW_OWN || frame->is_own || caller.is_own);

	if (step->length_ns == TRACE_UNKNOWN)
		g_array_append_vals(open,
				    &(struct open_call){ step->depth, caller.shown_depth + is_shown,
							 frame->is_own },
				    1);
	return is_shown ? caller.shown_depth : -1;
}

void flow_log_write(struct flow_log *log, const struct recording *recording, guint first,
		    FILE *file)
{
	const GArray *steps = recording->trace.tables[TABLE_STEPS];
	struct view view = { log->view.frames };
	bool is_narrowed = log->view.frames == VIEW_OWN || log->view.hide;
	g_autoptr(GString) label = g_string_new(NULL);

	if (!first && steps->len)
		fputs("\n       TIME     TID  CALL\n", file);
	for (guint index = first; index < steps->len; index++) {
		const struct step_row *step = &g_array_index(steps, struct step_row, index);
		const struct frame *frame = recording_frame(recording, step->frame);
		int64_t depth = is_narrowed ? narrow(log, step, frame) : step->depth;
		bool is_entry = step->length_ns == TRACE_UNKNOWN;

		if (step->lost)
			fprintf(file, "... %" PRId64 " lost in process %" PRId64 "\n", step->lost,
				step->pid);
		if (depth < 0)
			continue;

		g_autofree char *length = is_entry ? NULL : table_format_duration(step->length_ns);

		label_append(&view, frame, "", g_string_truncate(label, 0));
		fprintf(file, "%4" PRId64 ".%06" PRId64 " %7" PRId64 "  %*s%s %s%s%s\n",
			step->time_ns / 1000000000, step->time_ns / 1000 % 1000000, step->tid,
			2 * (int)MIN(depth, SUMMARY_INDENT_MAX), "", is_entry ? "->" : "<-",
			label->str, is_entry ? "" : "  ", length ?: "");
	}
}

void flow_log_clear(struct flow_log *log)
{
	g_clear_pointer(&log->threads, g_hash_table_unref);
}
