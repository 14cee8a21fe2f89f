/*
 * Opens files whose paths cannot be trusted. A handle is an O_PATH descriptor, which cannot block
 * on a FIFO or wake a device. Every function returns a descriptor for the caller to close, or -1.
 */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

/* A handle for a path inside the folder `root`, from which no link leads out. */
int handle_inside(int root, const char *path);

/* The same for a path as a process sees it. */
int handle_in_root_of(pid_t pid, const char *path);

/* The same from the dentry cache alone, so it waits for no file system. It follows no symlink. */
int handle_cached_in_root_of(pid_t pid, const char *path);

/* A handle for one of a process's open files. CAP_SYS_PTRACE is enough, whoever its user is. */
int handle_of_descriptor(pid_t pid, int number);

/* Opens it for reading if it is a regular file. Takes the handle, which may be -1. */
int handle_reopen_regular(int handle, struct stat *status);

/* The same for a path in our own root. */
int handle_open_regular(const char *path);
