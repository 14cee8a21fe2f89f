#include "recording/transform/merge.h"

#include "recording/text/metadata.h"
#include "recording/transform/filter.h"
#include "recording/transform/range.h"

#define MICROSECOND_NS 1000

static bool is_mergeable(const struct recording *recording)
{
	return recording_is(recording, RECORDING_IMPORTED) ||
	       recording_is(recording, RECORDING_PROFILE) ||
	       recording_is(recording, RECORDING_ALLOC);
}

char *merge_find_obstacle(const struct recording *one, const struct recording *other)
{
	if (!is_mergeable(one) || !is_mergeable(other))
		return g_strdup_printf(
			"what %s records does not add up",
			recording_kind_name((is_mergeable(one) ? other : one)->metadata.kind));
	if (!g_str_equal(recording_unit(one).name, recording_unit(other).name) &&
	    !(recording_is_cpu_time(one) && recording_is_cpu_time(other)))
		return g_strdup_printf("one has %s, and another %s", recording_unit(one).name,
				       recording_unit(other).name);
	if (one->metadata.event && other->metadata.event &&
	    !g_str_equal(one->metadata.event, other->metadata.event))
		return g_strdup_printf("one counts %s, and another %s", one->metadata.event,
				       other->metadata.event);
	if (recording_is_cpu_time(one) != recording_is_cpu_time(other))
		return g_strdup("the rate of one's samples is unknown");

	bool becomes_time =
		recording_is_cpu_time(one) && one->metadata.period_ns != other->metadata.period_ns;

	if (one->reported + other->reported >
	    RECORDING_COUNT_MAX / (becomes_time ? MICROSECOND_NS : 1))
		return g_strdup("their values add up to too much");
	return NULL;
}

/* Converts counts to microseconds of CPU time, so that samples at different rates add up. */
static void convert_to_cpu_time(struct recording *recording)
{
	double factor = (double)recording->metadata.period_ns / MICROSECOND_NS;

	recording->reported = 0;
	for (guint index = 0; index < recording->samples->len; index++) {
		uint64_t *count = &g_array_index(recording->samples, struct sample, index).count;

		recording->reported += *count = (uint64_t)MIN((double)*count * factor + 0.5,
							      (double)G_MAXUINT32 * MICROSECOND_NS);
	}
	for (guint index = 0; index < recording->losses->len; index++) {
		struct loss *loss = &g_array_index(recording->losses, struct loss, index);

		if (loss->effect != LOSS_EVENTS)
			loss->count = (uint64_t)MIN((double)loss->count * factor + 0.5,
						    (double)RECORDING_COUNT_MAX);
	}
	recording_set_unit(recording, UNIT_CPU_US);
	recording->metadata.period_ns = MICROSECOND_NS;
	recording->metadata.filtered_out = (uint64_t)MIN(
		(double)recording->metadata.filtered_out * factor, (double)RECORDING_COUNT_MAX);
}

/* The smallest range that covers both recordings, counted from `start_ns`. */
static struct range join_ranges(const struct recording *whole, const struct recording *part,
				uint64_t start_ns)
{
	struct range ours = range_of_recording(whole), theirs = range_of_recording(part);
	uint64_t our_offset = whole->metadata.start_unix_ns - start_ns;
	uint64_t their_offset = part->metadata.start_unix_ns - start_ns;
	bool has_end = (whole->metadata.to_ns || part->metadata.to_ns) &&
		       ours.to_ns != RANGE_NO_END && theirs.to_ns != RANGE_NO_END;

	return (struct range){ MIN(ours.from_ns + our_offset, theirs.from_ns + their_offset),
			       has_end ? MAX(ours.to_ns + our_offset, theirs.to_ns + their_offset)
				       : RANGE_NO_END };
}

static void align_times(struct recording *whole, struct recording *part)
{
	struct metadata *ours = &whole->metadata, *theirs = &part->metadata;
	bool has_times = ours->start_unix_ns && theirs->start_unix_ns;
	uint64_t start_ns = MIN(ours->start_unix_ns, theirs->start_unix_ns);
	uint64_t end_ns = MAX(ours->start_unix_ns + ours->duration_ns,
			      theirs->start_unix_ns + theirs->duration_ns);
	uint64_t slice_ns = has_times && ours->slice_ns == theirs->slice_ns ? ours->slice_ns : 0;
	/* Shifting `whole` for each of many files would take quadratic time. */
	bool moves = slice_ns != ours->slice_ns || start_ns != ours->start_unix_ns;
	struct range joined =
		has_times ? join_ranges(whole, part, start_ns) : (struct range){ 0, RANGE_NO_END };

	ours->from_ns = joined.from_ns;
	ours->to_ns = joined.to_ns == RANGE_NO_END ? 0 : joined.to_ns;
	ours->slice_ns = theirs->slice_ns = slice_ns;
	if (moves)
		recording_shift(whole, has_times ? (int64_t)(ours->start_unix_ns - start_ns) : 0);
	recording_shift(part, has_times ? (int64_t)(theirs->start_unix_ns - start_ns) : 0);
	ours->duration_ns = has_times ? end_ns - start_ns : 0;
	ours->start_unix_ns = start_ns;
}

static const char *common(const char *one, const char *other, const char *otherwise)
{
	return g_strcmp0(one, other) == 0 ? one : otherwise;
}

struct recording *merge_begin(const struct recording *first)
{
	struct recording *whole = recording_new();

	metadata_copy(whole, &first->metadata);
	filter_add_all(whole, first);
	return whole;
}

void merge_add(struct recording *whole, struct recording *part)
{
	struct metadata *metadata = &whole->metadata;
	enum unit_kind unit = recording_unit(whole).kind;

	if (recording_is_cpu_time(whole) && recording_is_cpu_time(part) &&
	    metadata->period_ns != part->metadata.period_ns) {
		convert_to_cpu_time(whole);
		convert_to_cpu_time(part);
	}
	align_times(whole, part);
	/* A pprof file has samples of allocations, but no rows. */
	if (!recording_is(part, metadata->kind))
		metadata->kind = RECORDING_IMPORTED;
	metadata->period_ns =
		metadata->period_ns == part->metadata.period_ns ? metadata->period_ns : 0;
	metadata->sample_bytes = MAX(metadata->sample_bytes, part->metadata.sample_bytes);
	metadata->host = common(metadata->host, part->metadata.host, "several hosts");
	metadata->kernel = common(metadata->kernel, part->metadata.kernel, NULL);
	metadata->target = common(metadata->target, part->metadata.target, "several profiles");
	metadata->heading = common(metadata->heading, part->metadata.heading, NULL);
	metadata->command_line = common(metadata->command_line, part->metadata.command_line, NULL);
	metadata->event = metadata->event ?: recording_string(whole, part->metadata.event);
	metadata->filter = metadata->filter && part->metadata.filter
				? common(metadata->filter, part->metadata.filter, "filters")
				: metadata->filter ?: recording_string(whole, part->metadata.filter);
	metadata->target_arguments =
		common(metadata->target_arguments, part->metadata.target_arguments, NULL);
	metadata->whole_run = false;
	metadata->complete &= part->metadata.complete;
	metadata->filtered_out += part->metadata.filtered_out;
	metadata->counted_in_kernel = metadata->spent_in_kernel_ns = 0;
	if (unit == UNIT_ALLOCATED_BYTES || unit == UNIT_LIVE_BYTES || unit == UNIT_PEAK_BYTES)
		recording_add_note(whole, "Live and peak bytes are sums over the files, which for "
					  "periods of one process count a block more than once.");
	filter_add_all(whole, part);
	g_array_set_size(whole->weights, 0);
	g_array_set_size(whole->trace.tables[TABLE_MEMORY], 0);
	recording_update_taken(whole);
}
