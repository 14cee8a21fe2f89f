/*
 * Chooses the source that a page or a recording holds: own code whole, and of a library only the
 * lines around its hot ones. The other lines become empty, so that all keep their numbers.
 */
#pragma once

#include "recording/recording.h"

/*
 * A new array of struct source that owns its texts, with one for each of the recording's. With
 * `keeps_all`, they are plain copies.
 */
GArray *excerpts_choose(const struct recording *recording, bool keeps_all);

/* The same from index `first` on, but without a search for hot lines: a library has none. */
GArray *excerpts_choose_quickly(const struct recording *recording, guint first, bool keeps_all);

/* Adds a note if own code, or with `wants_all` any file, is there only in part. */
void excerpts_note_missing(struct recording *recording, bool wants_all);

/* Adds the lines of `other`, which must be of the same file, to a source that lacks them. */
void excerpts_join(struct source *source, const struct source *other);
