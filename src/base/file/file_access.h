/*
 * Reads files on behalf of a target process: inside its root directory and with its credentials, so
 * that the kernel does the permission checks. This still works after the process has exited.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct file_access;

/*
 * Captures the process's current root and credentials, as a reference-counted object. `uid` and
 * `gid` are the ids that it is known to have had. Returns NULL if it has any others, as after a
 * set-id exec, or if it has exited.
 */
struct file_access *file_access_new(pid_t pid, uid_t uid, gid_t gid);

struct file_access *file_access_ref(struct file_access *access);
void file_access_unref(struct file_access *access);

/*
 * Returns the text of a regular file of at most `max_bytes`, for the caller to free, or NULL.
 * `changed` is set if the file was modified after the process started. Pass `outlived` once the
 * process has exited: its capabilities are then not used, since it may have dropped them.
 *
 * This can block indefinitely, and the calling thread keeps the process's credentials, so call it
 * on a dedicated thread.
 */
char *file_access_read(const struct file_access *access, bool outlived, const char *path,
		       size_t max_bytes, bool *changed);

/*
 * Opens a regular file if a process with these ids could, or returns -1. The path is resolved in
 * the root of `pid`, or in ours if that is 0. If we cannot assume those credentials, as without
 * CAP_SETUID, the permission bits along the path must allow that user whatever its groups are.
 */
int file_access_open(pid_t pid, uid_t uid, gid_t gid, const char *path);
