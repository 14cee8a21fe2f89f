/* Decides which functions of two recordings are the same, although the program has changed. */
#pragma once

#include "recording/recording.h"

/*
 * Revises every frame, so that the same function has the same name, file and kind in both. Lines,
 * addresses and modules are removed, as are the offsets in the names of functions without a symbol.
 * A script function whose file has moved gets its file in `after`, if on each side only one
 * function has that name and base name. Frames keep what was derived from their paths, such as
 * `is_own`, until the view is set again.
 */
void matching_unify(struct recording *before, struct recording *after);
