/* Provides the shim, whose builds are embedded in transect, as a file that a target can load. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * Returns its path in a cache, for the caller to free; or NULL, with `error`. The path has a hash
 * of the contents. The file stays, since a command's descendants may load it after transect exits.
 */
char *shim_file_provide(bool replaces_malloc, GError **error);

/* Writes a build that does not replace malloc: the one for musl, or else the usual one. */
bool shim_file_write(int fd, bool for_musl);

/* Whether the file is identical to one of those two builds. */
bool shim_file_matches(int fd);

/*
 * Whether the process has such a file at that path, and only its own user, root, or the account
 * that runs transect with ambient capabilities can change it.
 */
bool shim_file_is_safe_for(pid_t pid, const char *path);
