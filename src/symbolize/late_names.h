/* Symbolization that is too slow to do while sampling: debuginfod downloads, and DWARF. */
#pragma once

#include "process/code_files.h"
#include "recording/transform/compaction.h"
#include "symbolize/sources.h"

struct late_names;

/*
 * Returns NULL if there will be nothing to do. Paths below `directory`, which may be NULL, are
 * shortened.
 */
struct late_names *late_names_new(struct recording *recording, bool source_lines,
				  struct sources *sources, const char *directory);
void late_names_free(struct late_names *late);

/*
 * Registers a provisional frame, which stands only for this address or its function. The file is
 * then kept open.
 */
void late_names_note(struct late_names *late, struct code_file *file, uint32_t frame, u64 address);

/* Revises the frames that were noted. */
void late_names_finish(struct late_names *late);

/* Takes on the new ids of the frames, and releases the files that have none left. */
void late_names_compact(struct late_names *late, const struct compaction *compaction);
