/*
 * Adds what is new in one process's shared memory to the recording. The process can write to that
 * memory at any time, so nothing in it is trusted.
 */
#pragma once

#include <sys/types.h>

#include "inject/shim_config.h"
#include "pipeline/pipeline.h"
#include "runtime/registry.h"
#include "symbolize/sources.h"

/* What the readers of all processes share. */
struct trace_context {
	const struct shim_options *options;
	struct recording *recording;
	struct pipeline *pipeline; /* NULL if the processes are not to be read */
	struct sources *sources; /* may be NULL */
	char *directory; /* paths below it are shortened; may be NULL */
	/* For cautions.c, by enum runtime_id. */
	unsigned int warnings_given[RUNTIME_IDS];
	const char *aftermaths[RUNTIME_IDS];
};

struct counters_reader {
	struct trace_context *trace_context;
	struct shared_memory *shm;
	pid_t pid;
	const struct process_info *process; /* the recording's, for its threads; set by the owner */

	/* Private. */
	pid_t own_pid;
	GHashTable *tids; /* a tid in its PID namespace -> the tid in ours */
	GArray *frames, *nodes, *total_times, *lines, *sites;
	GPtrArray *latencies;
	GArray *untimed; /* by symbol: calls that are not yet in the latency histogram */
	uint64_t last_read_ns; /* when the counters were last read */
	bool is_named;
	u32 watched_threads; /* how many rows have been given to thread_names_watch() */
	uint64_t losses[SHM_LOSSES];
	uint64_t tails[RINGS];
	GHashTable *imports; /* by tid: the imports in progress */
	guint last_collection; /* 1 + its row */
};

/* Both pointers are borrowed. `own_pid` is the pid in the namespace of the tids in `shm`. */
struct counters_reader *counters_reader_new(struct trace_context *trace_context,
					    struct shared_memory *shm, pid_t pid, pid_t own_pid);
void counters_reader_free(struct counters_reader *reader);

/* Reads the rings, which are small, so call it often. Returns whether they were filling up. */
bool counters_reader_take_events(struct counters_reader *reader, bool last);

/* Reads the counters. With `last`, whatever is still in progress ends at `now_ns`. */
void counters_reader_take_counts(struct counters_reader *reader, uint64_t now_ns, bool last);

/* Has the names of new threads read while they are still running, so call it often too. */
void counters_reader_watch_threads(struct counters_reader *reader);

/* Adds a garbage collection, or replaces the last one if it has the same start. */
void counters_reader_add_collection(struct counters_reader *reader,
				    const struct collection_row *row);

/* Shared by counters_reader.c and event_reader.c. */

#define COUNTERS_READER_NONE G_MAXUINT32

/* These return COUNTERS_READER_NONE for an id that is not in the shared memory. */
uint32_t counters_reader_frame(struct counters_reader *reader, u32 symbol);
uint32_t counters_reader_stack(struct counters_reader *reader, u32 node);

/* Adds the interpreter's name to the recording, once the shared memory has it. */
void counters_reader_take_name(struct counters_reader *reader);

/* NULL for an interpreter that is known only by its USDT probes. */
const struct language *counters_reader_language(const struct counters_reader *reader);
pid_t counters_reader_tid(struct counters_reader *reader, u32 own_tid);

/* Ignored unless `kind` is the graphed kind. A NULL `name` stands for the process's name. */
void counters_reader_add_sample(struct counters_reader *reader, enum trace_kind kind, pid_t tid,
				const char *name, uint32_t stack, uint64_t time_ns, uint64_t count);
void counters_reader_end_imports(struct counters_reader *reader, uint64_t now_ns);

/* The one kind that the flame graph shows. TRACE_CALLS stands for lines and the flow too. */
enum trace_kind counters_reader_graphed_kind(const struct shim_options *options);
