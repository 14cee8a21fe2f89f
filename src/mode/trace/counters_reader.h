/*
 * One process's part of the recording: moves what is new in its segment there. The segment is
 * untrusted, and may be changing.
 */
#pragma once

#include <sys/types.h>

#include "inject/shim_options.h"
#include "runtime/registry.h"
#include "symbolize/sources.h"

/* What all accounts share. */
struct trace_context {
	const struct shim_options *options;
	struct recording *recording;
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

	/* Private. */
	pid_t own_pid;
	GHashTable *tids; /* its own -> ours */
	GArray *frames, *nodes, *tallies, *lines, *sites;
	GPtrArray *latencies;
	GArray *untimed; /* by symbol: its calls that are not yet among the latencies */
	uint64_t looked_ns; /* when the counts were last taken */
	bool is_named;
	uint64_t losses[SHM_LOSSES];
	uint64_t tails[RINGS];
	GHashTable *imports; /* by tid: those under way */
	guint last_collection; /* 1 + its row */
};

/* Both are borrowed. `own_pid` is the process's id among the ids that the segment has. */
struct counters_reader *counters_reader_new(struct trace_context *trace_context,
					    struct shared_memory *shm, pid_t pid, pid_t own_pid);
void counters_reader_free(struct counters_reader *reader);

/* Call it often: the rings are small. Returns whether they were filling up. */
bool counters_reader_take_events(struct counters_reader *reader, bool last);

/* With `last`, whatever is still under way ends at `now_ns`. */
void counters_reader_take_counts(struct counters_reader *reader, uint64_t now_ns, bool last);

/* Adds a collection, or replaces the last if it has the same start. */
void counters_reader_add_collection(struct counters_reader *reader,
				    const struct collection_row *row);

/* Between account.c and events.c. */

#define COUNTERS_READER_NONE G_MAXUINT32

/* These return COUNTERS_READER_NONE for what the segment does not have. */
uint32_t counters_reader_frame(struct counters_reader *reader, u32 symbol);
uint32_t counters_reader_stack(struct counters_reader *reader, u32 node);

/* Adds the interpreter's name to the recording, once the segment has it. */
void counters_reader_take_name(struct counters_reader *reader);

/* NULL for an interpreter that is known only by its USDT probes. */
const struct language *counters_reader_language(const struct counters_reader *reader);
pid_t counters_reader_tid(struct counters_reader *reader, u32 own_tid);

/* For the flame graph, which is of one kind of event only. Without a `name`, the thread has its
 * process's. */
void counters_reader_add_sample(struct counters_reader *reader, enum trace_kind kind, pid_t tid,
				const char *name, uint32_t stack, uint64_t time_ns, uint64_t count);
void counters_reader_end_imports(struct counters_reader *reader, uint64_t now_ns);

/* The kind that the flame graph is of: TRACE_CALLS stands for lines and the flow too. */
enum trace_kind counters_reader_graphed_kind(const struct shim_options *options);
