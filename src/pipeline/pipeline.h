/*
 * The pipeline joins the parts of a capture:
 *
 *     backend -> raw events -> process table -> symbolizer -> modes -> recording
 *
 * Its caller runs the loop, by pipeline_step(), and decides when to stop. The modes use its public
 * members.
 */
#pragma once

#include "pipeline/dispatch.h"
#include "pipeline/thread_names.h"

#define PIPELINE_MODES_MAX 4

struct pipeline_options {
	struct backend_config config; /* the modes add to it */
	bool source_lines, source_files; /* as in struct symbolizer_options */
	backend_opener *open_backend; /* not called while no mode needs a feature */
	struct program_lister programs; /* zero if the backend will have no kernel stacks */
	struct mode modes[PIPELINE_MODES_MAX + 1];
};

struct pipeline {
	struct backend_config config;
	struct recording *recording;
	struct process_table *processes;
	struct backend backend;
	struct symbolizer *symbolizer;
	struct stack_cache *stacks;
	struct thread_names *thread_names; /* NULL in a replay */
	struct dispatcher dispatcher;
	uint64_t start_ns; /* the recording's times count from it */
	struct backend_totals totals, previous_totals; /* as of the last two collections */
	bool has_stopped; /* the backend has */
	uint64_t collect_interval_ns; /* a mode may shorten it */

	/* Private. */
	const struct pipeline_options *options;
	struct kernel_names *kernel_names;
	unsigned int observer_key;
	uint64_t next_collect_ns;
	uint64_t counted_in_earlier_periods;
	bool has_had_target, has_checked_kernel_names;
};

/*
 * Gets everything ready, so that starting cannot fail. The options and the recording are borrowed.
 * It takes the modes, and frees them also on failure.
 */
struct pipeline *pipeline_new(const struct pipeline_options *options, struct recording *recording,
			      GError **error);
void pipeline_free(struct pipeline *pipeline);

void pipeline_start(struct pipeline *pipeline);
/*
 * Waits for `set` or for events, and handles those. Returns true if it has brought the recording up
 * to date, which it does at least once a second while an output needs time.
 */
bool pipeline_step(struct pipeline *pipeline, struct poll_set *set);
/* Stops the backend, and takes what is left. */
void pipeline_stop(struct pipeline *pipeline);
/* Then adds what is slow to find, such as names from debuginfod. */
void pipeline_finish(struct pipeline *pipeline);

/*
 * For a long capture. The first brings the recording up to date. The second then frees what is no
 * longer needed; `is_new_period` says that the caller has emptied the recording in between.
 */
void pipeline_flush(struct pipeline *pipeline);
void pipeline_compact(struct pipeline *pipeline, bool is_new_period);

/* From now on takes one sample in `divisor`, and multiplies its weight by `divisor`. */
void pipeline_set_rate_divisor(struct pipeline *pipeline, unsigned int divisor);
/* The CPU time that capture has cost outside this process. */
uint64_t pipeline_kernel_cost_ns(const struct pipeline *pipeline);

/* "1234 samples", for the progress line. The caller frees it. */
char *pipeline_describe_progress(const struct pipeline *pipeline);
/* With --exe, there may have been no process yet. */
bool pipeline_has_had_target(const struct pipeline *pipeline);
unsigned int pipeline_count_running(const struct pipeline *pipeline);

/* For modes. */

/* Opens the backend, for a mode that needed no feature at first. Does nothing if it is open. */
bool pipeline_open_backend(struct pipeline *pipeline, unsigned int features, GError **error);
/* A process as it is now, or NULL: the backend first brings the table up to date. */
struct process *pipeline_find_process(struct pipeline *pipeline, pid_t pid);
/* Gives the table a process's mappings and runtimes, if no backend does and it has none yet. */
void pipeline_read_mappings(struct pipeline *pipeline, pid_t pid);
/* The present, on the clock of the events. */
uint64_t pipeline_now_ns(const struct pipeline *pipeline);
/* The recording's id for a thread, with its process and script name. `comm` need not end in a NUL.
 */
uint32_t pipeline_add_thread(struct pipeline *pipeline, pid_t pid, pid_t tid,
			     const char comm[COMM_BYTES]);
