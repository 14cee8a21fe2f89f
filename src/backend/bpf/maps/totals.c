#include "backend/bpf/maps/totals.h"

#include <bpf/bpf.h>

#include "recording/losses.h"

static void record_weights(const struct totals *totals)
{
	g_array_set_size(totals->recording->weights, 0);
	for (u32 index = 0; totals->loader->settings.weight_argument >= 0 && index < WEIGHT_BUCKETS;
	     index++) {
		struct weight_bucket bucket = { 0 };

		bpf_map_lookup_elem(totals->loader->weights_fd, &index, &bucket);
		if (bucket.count)
			g_array_append_vals(totals->recording->weights,
					    &(struct weight_range){ 1ULL << index >> 1,
								    bucket.count, bucket.sum },
					    1);
	}
}

/* In a timeline, a wait that is dropped still counts in its thread's time. */
static u64 waits_lost_us(const struct totals *totals, const struct cpu_counters *counters)
{
	return totals->options->waits == WAITS_AS_SAMPLES ? counters->waits_dropped_ns / 1000 : 0;
}

void totals_record(struct totals *totals)
{
	const struct cpu_counters now = bpf_loader_totals(totals->loader),
				  *before = &totals->recorded;
	struct recording *recording = totals->recording;

	losses_add(recording, LOST_NO_ROOM, now.dropped - before->dropped);
	losses_add(recording, LOST_WAITS,
		   waits_lost_us(totals, &now) - waits_lost_us(totals, before));
	losses_add(recording, EVENTS_DOUBTFUL, now.doubtful - before->doubtful);
	losses_add(recording, EVENTS_UNFOLLOWED, now.unfollowed - before->unfollowed);
	losses_add(recording, EVENTS_LET_GO, now.left_privileged - before->left_privileged);
	losses_add(recording, EVENTS_THREADS_UNFOLLOWED,
		   now.threads_unfollowed - before->threads_unfollowed);
	losses_add(recording, EVENTS_REQUESTS_UNFOLLOWED,
		   now.requests_unfollowed - before->requests_unfollowed);
	losses_add(recording,
		   totals->options->heap ? EVENTS_HEAP_DROPPED : EVENTS_PROBE_EVENTS_DROPPED,
		   now.probe_events_dropped - before->probe_events_dropped);
	losses_add(recording, EVENTS_BLOCKS_UNFOLLOWED,
		   now.blocks_unfollowed - before->blocks_unfollowed);
	losses_add(recording, EVENTS_OVERWEIGHT, now.overweight - before->overweight);
	if (totals->options->waits == WAITS_IN_TIMELINE)
		losses_add(recording, EVENTS_WAITS_DROPPED,
			   now.waits_dropped - before->waits_dropped);
	recording->metadata.spent_in_kernel_ns += now.spent_ns - before->spent_ns;
	totals->recorded = now;
	record_weights(totals);
	/* While the timers run, the kernel's totals are ahead of what we have. */
	recording_add_up(recording);
	recording->metadata.counted_in_kernel =
		MIN(now.counted - totals->counted_before, recording->metadata.taken);
}

u64 totals_counted_since(const struct totals *totals)
{
	return bpf_loader_totals(totals->loader).counted - totals->recorded.counted;
}

u64 totals_taken(const struct totals *totals)
{
	return totals->recorded.taken + waits_lost_us(totals, &totals->recorded);
}

void totals_renew(struct totals *totals)
{
	totals->counted_before = totals->recorded.counted;
}
