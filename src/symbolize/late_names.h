/* What takes too long to do while sampling: downloading debug files, and reading DWARF. */
#pragma once

#include "process/code_files.h"
#include "recording/transform/compaction.h"
#include "symbolize/sources.h"

struct late_names;

/* NULL if there will be nothing to do. Paths below `directory`, which may be NULL, are shortened.
 */
struct late_names *late_names_new(struct recording *recording, bool source_lines,
				  struct sources *sources, const char *directory);
void late_names_free(struct late_names *late);

/* Notes a frame, which must be used for nothing but this address or its function. Keeps the file.
 */
void late_names_note(struct late_names *late, struct code_file *file, uint32_t frame, u64 address);

/* Revises the frames that were noted. */
void late_names_finish(struct late_names *late);

/* Follows the frames to their new ids, and lets go of the files that have none left. */
void late_names_compact(struct late_names *late, const struct compaction *compaction);
