/*
 * A file of all that a backend reported: its raw events, and its changes to the process table. It
 * has this build's structs as they are in memory, so it is for tests and not for keeping.
 *
 * Each entry is its size as a u64, and a record that is padded to a multiple of 8 bytes.
 */
#pragma once

#include <stdio.h>

#include "backend/backend.h"

/* Beside the events of backend/events.h, and RECORD_MEMORY and RECORD_CODE for script functions. */
enum log_record_type {
	LOG_FORK = 128,
	LOG_EXEC, /* these three are only a header */
	LOG_EXIT,
	LOG_SWEEP, /* ends what one collect() emitted */
	LOG_MAP,
};

struct fork_record {
	struct record_header header;
	u64 parent;
};

struct map_record {
	struct record_header header;
	struct mapping mapping; /* its `path` is the one below */
	u64 first_table;
	char path[]; /* with its NUL */
};

void event_log_write(FILE *file, const void *record, size_t size);
void event_log_write_map(FILE *file, pid_t pid, const struct mapping *mapping, u64 time_ns,
			 u32 first_table);

struct event_recorder {
	FILE *file;
	struct event_sink sink; /* private */
};

/*
 * Returns the context to open a backend with, so that all it reports goes to `recorder->file` too.
 * The recorder must outlive the process table.
 */
struct backend_context event_log_record(struct event_recorder *recorder,
					const struct backend_context *context);
