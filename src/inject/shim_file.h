/* The shim, which this program carries, as a file that a target can load. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * Returns its path in a cache, for the caller to free. The path follows from the contents, and the
 * file stays: a command's descendants may load it long after we have gone.
 */
char *shim_file_provide(bool replaces_malloc, GError **error);

/* These two are of the builds that do not: the cache's, and one for injection into musl. */
bool shim_file_write(int fd, bool for_musl);

/* Whether the file is one of these very builds. */
bool shim_file_matches(int fd);

/* Whether a process has such a file at that path, which only its own user and root can change,
 * or an account with ambient capabilities that runs us. */
bool shim_file_is_safe_for(pid_t pid, const char *path);
