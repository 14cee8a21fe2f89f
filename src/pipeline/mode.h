/*
 * A mode turns raw events into one kind of result in the recording: CPU samples, waits, a trace.
 * A command picks its modes, and they can be combined: --wall is CPU and off-CPU together.
 */
#pragma once

#include "backend/backend.h"
#include "symbolize/stack_cache.h"

struct pipeline;

/* Each function takes the mode's `state`. All but the first and `free` may be NULL. */
struct mode_ops {
	/* Adds the features that the mode needs of the backend, with their parameters. */
	void (*configure)(void *state, struct backend_config *config);
	/* The backend is open. All that can fail belongs here. The pipeline outlives the mode. */
	bool (*open)(void *state, struct pipeline *pipeline, GError **error);
	/* The pipeline's `start_ns` is set, and events follow. */
	void (*start)(void *state);

	/* A sample of the timer or of an event, or several with one stack. */
	void (*on_sample)(void *state, const struct count_key *key, struct resolved_stack stack,
			  u64 weight);
	/* Any other event of backend/events.h, but for the start, the stop, losses and notes. */
	void (*on_record)(void *state, const struct record_header *record, size_t size);

	/* Adds the mode's own descriptors and deadline to a step's wait. */
	void (*prepare_wait)(void *state, struct poll_set *set);
	/* After every wait, once the backend's events have been taken. */
	void (*step)(void *state);
	/* The backend has emitted all that it had counted: brings the recording up to date. */
	void (*collect)(void *state);
	/* After that, at the end of a period: completes the results so far. */
	void (*flush)(void *state);
	/* Keeps the stacks and strings that the mode refers to through a compaction. */
	void (*compact)(void *state, struct compaction *compaction);
	/* The backend has stopped, and there has been a last `collect`. */
	void (*stop)(void *state);
	/* Adds what is slow to find. */
	void (*finish)(void *state);
	void (*free)(void *state);

	/* The mode's part of `metadata.taken`, in the recording's unit. */
	u64 (*taken)(void *state, const struct backend_totals *totals);

	/* For a mode that samples by itself: see pipeline_set_rate_divisor(). */
	void (*set_rate_divisor)(void *state, unsigned int divisor);

	/* These replace what the pipeline would answer. */
	char *(*describe_progress)(void *state);
	bool (*has_had_target)(void *state);
	unsigned int (*count_running)(void *state);
};

struct mode {
	const struct mode_ops *ops; /* NULL ends a list */
	void *state;
};
