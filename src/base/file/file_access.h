/*
 * Reads files as a process could: inside its root, and with its user's rights, which the kernel
 * checks. It goes on working after the process has exited.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct file_access;

/*
 * The process's root and rights as they are now. `uid` and `gid` are what it is known to have had.
 * Returns NULL if it has any others, as after a set-id exec, or has gone.
 */
struct file_access *file_access_new(pid_t pid, uid_t uid, gid_t gid);

struct file_access *file_access_ref(struct file_access *access);
void file_access_unref(struct file_access *access);

/*
 * The text of a regular file of at most `max_bytes`, for the caller to free; or NULL. `changed`
 * says whether it was written after the process started. `outlived` leaves out its capabilities,
 * which it may have dropped before it exited. This can block for ever, and it leaves the calling
 * thread with the process's rights: give it a thread of its own.
 */
char *file_access_read(const struct file_access *access, bool outlived, const char *path,
		       size_t max_bytes, bool *changed);

/*
 * Opens a regular file if a process with these ids could, or returns -1. A `pid` of 0 stands for
 * one in our own root. Where we cannot take on those rights, as without CAP_SETUID, the file is
 * opened only if the modes on the way to it allow that user, whatever its groups.
 */
int file_access_open(pid_t pid, uid_t uid, gid_t gid, const char *path);
