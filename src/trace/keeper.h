/*
 * Holds segments, so that their processes hear at once if we die, however that happens. Each has a
 * robust futex, owned by a thread of ours, which the kernel marks when that thread ends.
 */
#pragma once

#include "abi/segment.h"

struct keeper;

struct keeper *keeper_new(void);
void keeper_free(struct keeper *keeper);

/* Whether the file is a sealed segment. Any other could fault while we read it. */
bool keeper_is_segment(int fd);

/* Shows a process that waits for keeper_take() that we are still running. */
void keeper_beat(struct segment *segment);

/*
 * Maps a segment. Takes `fd`, which may be -1. Returns NULL if it is no sealed segment, or if there
 * are too many, which then stops it.
 */
struct segment *keeper_take(struct keeper *keeper, int fd, bool wants_signals);

/* Tells the process to stop. */
void keeper_release(struct segment *segment);

/* Does that too, and unmaps it. */
void keeper_drop(struct keeper *keeper, struct segment *segment);
