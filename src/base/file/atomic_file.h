/* A file that takes another's place whole or not at all, and leaves nothing if we are killed. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct atomic_file {
	int fd; /* to write to; -1, with errno, if it could not be made */
	const char *destination; /* borrowed */
	char *temporary; /* its name meanwhile, on a file system that has no nameless files */
};

struct atomic_file atomic_file_begin(const char *destination, mode_t mode);

/* Gives it the destination's name. Returns false, with errno, on failure. */
bool atomic_file_commit(struct atomic_file *file);

/* Closes it, and discards it unless it was committed. Keeps errno. */
void atomic_file_end(struct atomic_file *file);
