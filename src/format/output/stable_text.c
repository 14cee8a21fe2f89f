#include "format/output/stable_text.h"

#include <inttypes.h>

#include "format/output/describe.h"
#include "recording/heap.h"
#include "recording/text/trace_summary.h"

char *stable_text_totals(const struct recording *recording)
{
	g_autofree char *rest = describe_capture(recording);
	g_autofree char *counts = recording_is(recording, RECORDING_ALLOC)
					  ? heap_describe_totals(recording)
				  : recording_has_trace(recording)
					  ? trace_describe_counts_in_digits(recording)
					  : g_strdup_printf("%" PRIu64 " %s", recording->reported,
							    recording_unit(recording).name);

	return g_strconcat(counts, rest, NULL);
}

char *stable_text_loss(const struct loss *loss)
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

GPtrArray *stable_text_warnings(const struct recording *recording)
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
		g_autofree char *line = stable_text_loss(loss);

		g_ptr_array_add(lines, g_strjoin(" ", line, loss->remedy, NULL));
	}
	for (guint index = 0; index < recording->notes->len; index++)
		g_ptr_array_add(lines, g_strdup(recording->notes->pdata[index]));
	return lines;
}
