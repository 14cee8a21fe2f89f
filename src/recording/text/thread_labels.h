/*
 * A thread has an entry in the recording for each name that it had. Where an output shows a thread
 * once, one of those labels it: the one that was sampled last. If times do not tell, it is one with
 * a name from the program, and then the one with the most samples.
 */
#pragma once

#include "recording/recording.h"

/* A new table of pair_key(pid, tid) -> the entry's id. Threads without a tid are left out. */
GHashTable *thread_labels_new(const struct recording *recording);

/* The id of the entry that labels the same thread as `id`. */
uint32_t thread_labels_get(GHashTable *labels, const struct recording *recording, uint32_t id);
