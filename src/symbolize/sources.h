/* Copies the source files of sampled code into the recording, if the target could read them. */
#pragma once

#include <sys/types.h>

#include "process/table.h"

struct sources;

/* With `outlast_processes`, a process's files can be asked for until the end. */
struct sources *sources_new(struct recording *recording, struct process_table *processes,
			    bool outlast_processes);

/* These do nothing if `sources` is NULL. */
void sources_free(struct sources *sources);

/* Call it before asking for a process's files. The ids must come from the kernel. */
void sources_note_process(struct sources *sources, pid_t id, u64 image_start_ns, uid_t uid,
			  gid_t gid);

/* Starts reading a file or a notebook's cell, by the path that the process has for it. `path` may
 * be NULL. */
void sources_want(struct sources *sources, pid_t pid, const char *path);

/* Adds the files that have been read to the recording. */
void sources_update(struct sources *sources);

/* Forgets the files that a compaction has dropped, so that they are read again when wanted. */
void sources_compact(struct sources *sources);

/* Waits a while for the rest, and counts what has not come. */
void sources_finish(struct sources *sources);
