/* Opens the cgroup that a command line names. */
#pragma once

#include <glib.h>

/* Opens a directory of the cgroup2 mount. Returns a descriptor for the caller to close, or -1. */
int cgroup_open(const char *path, GError **error);
