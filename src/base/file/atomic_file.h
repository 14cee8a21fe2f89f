/*
 * Replaces a file atomically. The data goes to an O_TMPFILE file, so nothing is left behind if
 * transect is killed before the commit.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct atomic_file {
	int fd; /* for writing; -1, with errno set, if the file could not be created */
	const char *destination; /* borrowed */
	char *temporary; /* its name until the commit, on a file system without O_TMPFILE */
};

/* Check `fd` in the result, and call atomic_file_end() on it in either case. */
struct atomic_file atomic_file_begin(const char *destination, mode_t mode);

/* Gives the file the destination's name. Returns false, with errno set, on failure. */
bool atomic_file_commit(struct atomic_file *file);

/* Closes the file, and discards it unless it was committed. Preserves errno. */
void atomic_file_end(struct atomic_file *file);
