/*
 * Garbage-collects a recording: frees what a long capture no longer uses, and renumbers the rest.
 *
 * The recording's samples keep their stacks, threads, processes, tags and tasks. Any other holder
 * of a stack or a transient string must keep it, between compaction_begin() and compaction_end(). A
 * frame and its mapping survive if any stack had the frame at compaction_begin(). The recording
 * must have no open store, no timeline, and no rows in its trace.
 */
#pragma once

#include "recording/recording.h"

#define COMPACTION_GONE G_MAXUINT32

struct compaction;

/* Calls the recording's `frames_listener` once frames and sources are done. */
struct compaction *compaction_begin(struct recording *recording);

/* Keeps a stack, and returns its new id. */
uint32_t compaction_keep(struct compaction *compaction, uint32_t stack);
void compaction_keep_string(struct compaction *compaction, const char *string);

/* The new id of a frame, or COMPACTION_GONE. */
uint32_t compaction_frame(const struct compaction *compaction, uint32_t frame);

void compaction_end(struct compaction *compaction);
