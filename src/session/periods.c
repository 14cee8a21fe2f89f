#include "session/periods.h"

#include "base/clock.h"
#include "base/priority.h"
#include "recording/transform/period.h"
#include "session/governor.h"

#define CLOCK_STEP_NS (2 * (int64_t)NS_PER_SECOND)

void periods_clear(struct periods *periods)
{
	g_clear_pointer(&periods->weights, g_array_unref);
}

uint64_t periods_end_ns(const struct periods *periods)
{
	return periods->every_ns ? (periods->count_due + 1) * periods->every_ns : UINT64_MAX;
}

/* Resynchronises with CLOCK_REALTIME, which jumps when it is set or after a suspend. */
static void follow_clock(struct metadata *metadata)
{
	int64_t step_ns = g_get_real_time() * 1000 -
			  (int64_t)(metadata->start_unix_ns + metadata->duration_ns);

	if (ABS(step_ns) > CLOCK_STEP_NS)
		metadata->start_unix_ns += step_ns;
}

struct period periods_cut_last(struct periods *periods, struct recording *recording)
{
	if (!periods->weights)
		periods->weights = g_array_new(false, false, sizeof(struct weight_range));
	return (struct period){
		.unix_ns =
			recording->metadata.start_unix_ns + periods->count_due * periods->every_ns,
		.recording = period_cut(recording, periods->from_ns, periods->weights),
	};
}

struct period periods_cut(struct periods *periods, struct pipeline *pipeline)
{
	struct recording *recording = pipeline->recording;

	pipeline_flush(pipeline);
	follow_clock(&recording->metadata);

	bool was_raised = priority_restore();
	struct period period = periods_cut_last(periods, recording);

	pipeline_compact(pipeline, true);
	governor_drop_notes(recording);
	periods->from_ns = recording->metadata.duration_ns;
	periods->count_due = MAX(periods->count_due + 1, periods->from_ns / periods->every_ns);
	if (was_raised)
		priority_raise();
	return period;
}
