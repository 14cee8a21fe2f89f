/*
 * Keeps each frame with its own source text when recordings are merged. A frame finds its source
 * by path, and two recordings can have different files under one path.
 */
#pragma once

#include "recording/recording.h"

typedef struct source_merger SourceMerger;

/* Both recordings are borrowed. */
struct source_merger *source_merger_new(struct recording *whole, const struct recording *part);
void source_merger_free(struct source_merger *merger);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceMerger, source_merger_free)

/*
 * Adds the part's source of this path to the whole, unless it is there. Returns its path in the
 * whole, such as "/app/main.c (version 2)"; or NULL if the part has no such source.
 */
const char *source_merger_add(struct source_merger *merger, const char *path);
