/* Decides which functions of two recordings are the same, although the program has changed. */
#pragma once

#include "recording/recording.h"

/*
 * Revises every frame, so that the same function has the same name, file and kind in both. Lines,
 * addresses and modules go; so do the offsets in the names of functions without a symbol. A script
 * function whose file has moved gets its later file, if only one on each side has that name and
 * base name.
 */
void matching_unify(struct recording *before, struct recording *after);
