/* Turns the paths of --own into a regular expression, for `view.own`. */
#pragma once

#include <glib.h>

/* The pattern then matches that file and all below that folder, by the full or the shown path. */
void own_paths_add(GString *pattern, const char *path);
