/* Adds up profiles, or allocations, of several hosts or periods. */
#pragma once

#include "recording/recording.h"

/* NULL if they can be merged, and otherwise why not. The caller frees it. */
char *merge_find_obstacle(const struct recording *one, const struct recording *other);

/* A copy, to which others can be added. */
struct recording *merge_begin(const struct recording *first);

/* Changes `part` too. */
void merge_add(struct recording *whole, struct recording *part);
