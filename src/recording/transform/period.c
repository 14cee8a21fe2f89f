#include "recording/transform/period.h"

#include "recording/transform/filter.h"

static void subtract_weights(GArray *weights, GArray *earlier)
{
	g_autoptr(GArray) whole = g_array_copy(weights);

	for (guint index = weights->len; index--;) {
		struct weight_range *range = &g_array_index(weights, struct weight_range, index);

		for (guint at = 0; at < earlier->len; at++) {
			const struct weight_range *old =
				&g_array_index(earlier, struct weight_range, at);

			if (old->low == range->low)
				*range = (struct weight_range){ range->low,
								range->count - old->count,
								range->sum - old->sum };
		}
		if (!range->count)
			g_array_remove_index(weights, index);
	}
	g_array_append_vals(g_array_set_size(earlier, 0), whole->data, whole->len);
}

struct recording *period_cut(struct recording *recording, uint64_t from_ns, GArray *earlier_weights)
{
	struct recording *period = filter_apply(&(struct filter){ 0 }, recording);
	struct metadata *metadata = &period->metadata;

	recording_shift(period, -(int64_t)from_ns);
	metadata->start_unix_ns += from_ns;
	metadata->duration_ns -= MIN(metadata->duration_ns, from_ns);
	metadata->filtered_out = 0;
	recording_update_taken(period);
	metadata->complete = true;
	subtract_weights(period->weights, earlier_weights);
	recording_empty(recording);
	return period;
}
