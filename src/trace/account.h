/*
 * One process's part of the recording: moves what is new in its segment there. The segment is
 * untrusted, and may be changing.
 */
#pragma once

#include <sys/types.h>

#include "capture/sources.h"
#include "trace/options.h"

/* What all accounts share. */
struct books {
	const struct trace_options *options;
	struct recording *recording;
	struct sources *sources; /* may be NULL */
	char *directory; /* paths below it are shortened; may be NULL */
	unsigned int cautions_given;
};

struct account {
	struct books *books;
	struct segment *segment;
	pid_t pid;

	/* Private. */
	pid_t own_pid;
	GHashTable *tids; /* its own -> ours */
	GArray *frames, *nodes, *tallies, *lines, *sites;
	GPtrArray *latencies;
	GArray *untimed; /* by symbol: its calls that are not yet among the latencies */
	uint64_t looked_ns; /* when the counts were last taken */
	bool is_named;
	uint64_t losses[SEGMENT_LOSSES];
	uint64_t tails[RINGS];
	GHashTable *imports; /* by tid: those under way */
	guint last_collection; /* 1 + its row */
};

/* Both are borrowed. `own_pid` is the process's id among the ids that the segment has. */
struct account *account_new(struct books *books, struct segment *segment, pid_t pid, pid_t own_pid);
void account_free(struct account *account);

/* Call it often: the rings are small. Returns whether they were filling up. */
bool account_take_events(struct account *account, bool last);

/* With `last`, whatever is still under way ends at `now_ns`. */
void account_take_counts(struct account *account, uint64_t now_ns, bool last);

/* Adds a collection, or replaces the last if it has the same start. */
void account_add_collection(struct account *account, const struct collection_row *row);

/* Between account.c and events.c. */

#define ACCOUNT_NONE G_MAXUINT32

/* These return ACCOUNT_NONE for what the segment does not have. */
uint32_t account_frame(struct account *account, u32 symbol);
uint32_t account_stack(struct account *account, u32 node);

/* Adds the interpreter's name to the recording, once the segment has it. */
void account_take_name(struct account *account);

enum frame_kind account_frame_kind(const struct account *account);
pid_t account_tid(struct account *account, u32 own_tid);

/* For the flame graph, which is of one kind of event only. Without a `name`, the thread has its
 * process's. */
void account_add_sample(struct account *account, enum trace_kind kind, pid_t tid, const char *name,
			uint32_t stack, uint64_t time_ns, uint64_t count);
void account_end_imports(struct account *account, uint64_t now_ns);

/* The kind that the flame graph is of: TRACE_CALLS stands for lines and the flow too. */
enum trace_kind account_graphed_kind(const struct trace_options *options);
