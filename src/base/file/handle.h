/*
 * Opens files by untrusted paths. A handle is an O_PATH descriptor: opening one neither blocks on a
 * FIFO nor calls a device's driver. Each function returns a descriptor for the caller to close, or
 * -1.
 */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

/* Closes a descriptor at the end of its scope, unless it is -1. GLib has g_autofd from 2.76. */
#define AUTO_CLOSE __attribute__((cleanup(handle_close)))

/* What to tell the user after EMFILE. */
#define HANDLE_LIMIT_REMEDY "Raise the limit on open files (ulimit -n)."

/* Preserves errno. */
void handle_close(const int *fd);

/* A handle for `path` under the directory `root`. No symlink can escape it (RESOLVE_IN_ROOT). */
int handle_inside(int root, const char *path);

/* A handle for `path` in the root directory of a process. */
int handle_in_root_of(pid_t pid, const char *path);

/* The same with RESOLVE_CACHED, so it never waits for a file system. It follows no symlink. */
int handle_cached_in_root_of(pid_t pid, const char *path);

/* Duplicates a process's descriptor `number` with pidfd_getfd(). The result is not a handle. */
int handle_copy_descriptor(pid_t pid, int number);

/* A handle for a process's descriptor `number`. CAP_SYS_PTRACE suffices for any user's process. */
int handle_of_descriptor(pid_t pid, int number);

/* Opens the file of a handle, which stays open. Fails with ENOENT if `handle` is -1. */
int handle_reopen(int handle, int flags);

/* Opens the file for reading if it is a regular one. Closes `handle`, which may be -1. */
int handle_reopen_regular(int handle, struct stat *status);

/* Opens `path` in our own root for reading, if it is a regular file. */
int handle_open_regular(const char *path);
