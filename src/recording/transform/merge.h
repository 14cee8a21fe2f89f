/* Adds up profiles, or allocations, of several hosts or periods. */
#pragma once

#include "recording/recording.h"

/* NULL if the recordings can be merged, and otherwise the reason. The caller frees it. */
char *merge_find_obstacle(const struct recording *one, const struct recording *other);

/* A copy of `first`, to which others can be added. The caller frees it. */
struct recording *merge_begin(const struct recording *first);

/* Adds `part` to `whole`. It may rescale and shift the samples of both. */
void merge_add(struct recording *whole, struct recording *part);
