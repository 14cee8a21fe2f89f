/*
 * Frees what a long capture no longer refers to, and numbers the rest anew.
 *
 * The recording's samples keep their stacks, threads, processes, tags and tasks. Anyone else who
 * has a stack, or a transient string, must keep it between the beginning and the end. A frame, with
 * its mapping, stays for as long as a stack had it at the beginning. Only for a recording that no
 * file follows, without a timeline, and with no rows in its trace.
 */
#pragma once

#include "recording/recording.h"

#define COMPACTION_GONE G_MAXUINT32

struct compaction;

/* Calls the recording's `frames_listener` once frames and sources are done. */
struct compaction *compaction_begin(struct recording *recording);

/* Returns the stack's new id. */
uint32_t compaction_keep(struct compaction *compaction, uint32_t stack);
void compaction_keep_string(struct compaction *compaction, const char *string);

/* The new id of a frame, or COMPACTION_GONE. */
uint32_t compaction_frame(const struct compaction *compaction, uint32_t frame);

void compaction_end(struct compaction *compaction);
