/* Turns the paths of --own into `view.own`: a list of paths, quoted as for a shell. */
#pragma once

#include <glib.h>

/* Adds the full path, its real path, and a relative path as given, as frames may show it. */
void own_paths_add(GString *list, const char *path);
