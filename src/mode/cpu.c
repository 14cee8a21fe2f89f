/* The modes whose samples go straight into the recording: CPU time, and events (-e). */
#include "mode/modes.h"

struct samples {
	struct pipeline *pipeline;
	uint64_t period_ns;
	const struct event *event;
};

static void configure_timer(void *state, struct backend_config *config)
{
	config->features |= FEATURE_TIMER;
	config->period_ns = ((struct samples *)state)->period_ns;
}

static void configure_event(void *state, struct backend_config *config)
{
	config->features |= FEATURE_EVENT;
	config->event = ((struct samples *)state)->event;
}

static bool open_timer(void *state, struct pipeline *pipeline, GError **error)
{
	struct samples *samples = state;

	samples->pipeline = pipeline;
	pipeline->recording->metadata.period_ns = samples->period_ns;
	return true;
}

static bool open_event(void *state, struct pipeline *pipeline, GError **error)
{
	struct samples *samples = state;
	g_autofree char *argument = g_strdup_printf("arg%d units", samples->event->weight_argument);

	samples->pipeline = pipeline;
	pipeline->recording->metadata.event = samples->event->text;
	if (samples->event->weight_argument < 0)
		recording_set_unit(pipeline->recording, UNIT_EVENTS);
	else
		recording_set_unit_by_name(pipeline->recording, argument);
	return true;
}

static void on_sample(void *state, const struct count_key *key, struct resolved_stack stack,
		      u64 weight)
{
	struct pipeline *pipeline = ((struct samples *)state)->pipeline;
	struct sample sample = {
		.time_ns = key->slice * pipeline->config.slice_ns,
		.thread =
			pipeline_add_thread(pipeline, (pid_t)key->pid, (pid_t)key->tid, key->comm),
		.stack = stack.stack,
		.count = weight,
		.scheduling = pipeline->config.weighs_in_microseconds ? SCHEDULING_RUNNING
								      : SCHEDULING_UNRECORDED,
	};

	recording_add_sample(pipeline->recording, &sample);
	losses_add(pipeline->recording, stack.loss, weight);
}

/* The histogram of an event's argument. */
static void collect_weights(void *state)
{
	const struct pipeline *pipeline = ((struct samples *)state)->pipeline;
	GArray *ranges = g_array_set_size(pipeline->recording->weights, 0);

	for (unsigned int index = 0; index < WEIGHT_BUCKETS; index++) {
		const struct weight_bucket *bucket = &pipeline->totals.weights[index];
		struct weight_range range = { 1ULL << index >> 1, bucket->count, bucket->sum };

		if (bucket->count)
			g_array_append_val(ranges, range);
	}
}

static u64 taken(void *state, const struct backend_totals *totals)
{
	return totals->taken;
}

struct mode cpu_mode_new(uint64_t period_ns)
{
	static const struct mode_ops ops = { .configure = configure_timer,
					     .open = open_timer,
					     .on_sample = on_sample,
					     .free = g_free,
					     .taken = taken };
	struct samples samples = { .period_ns = period_ns };

	return (struct mode){ &ops, g_memdup2(&samples, sizeof(samples)) };
}

struct mode event_mode_new(const struct event *event)
{
	static const struct mode_ops ops = { .configure = configure_event,
					     .open = open_event,
					     .on_sample = on_sample,
					     .collect = collect_weights,
					     .free = g_free,
					     .taken = taken };
	struct samples samples = { .event = event };

	return (struct mode){ &ops, g_memdup2(&samples, sizeof(samples)) };
}
