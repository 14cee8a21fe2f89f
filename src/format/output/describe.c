#include "format/output/describe.h"

#include <inttypes.h>

#include "recording/heap.h"
#include "recording/text/trace_summary.h"
#include "recording/transform/range.h"

const char *describe_title(const struct recording *recording)
{
	return recording->metadata.target ?: "profile";
}

/* Totals of calls, lines, objects and allocations cover the whole capture, whatever the range. */
static uint64_t duration_of_totals(const struct recording *recording)
{
	for (enum trace_table table = 0; table < TRACE_TABLES; table++)
		if (recording->trace.tables[table]->len &&
		    (trace_layouts[table].key_columns || table == TABLE_HEAP))
			return recording->metadata.duration_ns;
	return range_length_ns(range_of_recording(recording));
}

char *describe_totals(const struct recording *recording)
{
	const struct metadata *metadata = &recording->metadata;
	GString *text = g_string_new(NULL);

	if (recording_has_trace(recording)) {
		g_autofree char *counts = recording_is(recording, RECORDING_ALLOC)
						  ? heap_describe_totals(recording)
						  : trace_describe_counts(recording);

		g_string_append(text, counts);
	} else {
		g_string_printf(text, "%" PRIu64 " %s", recording->reported,
				recording_unit(recording).name);
	}
	if (metadata->duration_ns)
		g_string_append_printf(text, " in %.1f s",
				       (double)duration_of_totals(recording) / 1e9);
	if (metadata->period_ns && recording_counts_samples(recording))
		g_string_append_printf(text, " at %.5g Hz", 1e9 / (double)metadata->period_ns);
	for (guint index = 0; index < recording->runtimes->len; index++)
		g_string_append_printf(text, "%s%s", index ? ", " : "; ",
				       (const char *)recording->runtimes->pdata[index]);
	return g_string_free(text, false);
}

char *describe_loss(const struct loss *loss)
{
	static const char *const effects[LOSS_EFFECTS] = {
		[LOSS_DROPPED] = "lost: ",
		[LOSS_MISSED] = "missed: ",
		[LOSS_PARTIAL] = "incomplete: ",
		[LOSS_EVENTS] = "",
	};

	return g_strdup_printf("%" PRIu64 " %s%s.", loss->count, effects[loss->effect],
			       loss->reason);
}

GPtrArray *describe_warnings(const struct recording *recording)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	const struct metadata *metadata = &recording->metadata;

	if (!metadata->complete)
		g_ptr_array_add(lines, g_strdup("Capture was cut short, or is still going on: its "
						"last second is missing."));
	if (metadata->filter)
		g_ptr_array_add(
			lines,
			g_strdup_printf("%" PRIu64 " %s left out by %s.%s", metadata->filtered_out,
					recording_unit(recording).name, metadata->filter,
					recording->losses->len ? " Losses are those of the whole."
							       : ""));
	for (guint index = 0; index < recording->losses->len; index++) {
		const struct loss *loss = &g_array_index(recording->losses, struct loss, index);
		g_autofree char *line = describe_loss(loss);

		g_ptr_array_add(lines, g_strjoin(" ", line, loss->remedy, NULL));
	}
	for (guint index = 0; index < recording->notes->len; index++)
		g_ptr_array_add(lines, g_strdup(recording->notes->pdata[index]));
	return lines;
}

char *describe_side(const struct comparison *comparison, enum side side)
{
	g_autofree char *totals = describe_totals(comparison->recordings[side]);

	return g_strdup_printf("%s %s, %s",
			       side == SIDE_BEFORE ? "Before:" : "After: ", comparison->names[side],
			       totals);
}

const char *describe_scale(const struct comparison *comparison)
{
	return comparison->absolute ? "Percentages are of the total before."
				    : "Percentages are of each profile's own total.";
}
