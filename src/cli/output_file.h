/* Files that we write: replaced whole or not at all, and owned by the user behind sudo. */
#pragma once

#include <stdio.h>

#include "process/user.h"

struct output_job {
	void (*write)(FILE *file, const void *context);
	const void *context;
	const struct user *owner; /* may be NULL */
	int cancel_fd; /* see output_stream.h */
	const char *companion; /* the ending of a file that must go with the old one; may be NULL */
};

/* Whether it is a FIFO or a device, which is written in place. */
bool output_file_is_special(const char *path);

/* Fails as output_file_write() would on opening, and leaves nothing behind. */
bool output_file_check(const char *path, GError **error);

bool output_file_write(const char *path, const struct output_job *job, GError **error);

/* A reader that has gone, as head does, is no failure. */
bool output_file_write_stdout(const struct output_job *job, GError **error);

/* Writes to a new private file in the temporary folder. Returns its path to free, or NULL. */
char *output_file_rescue(const char *ending, const struct output_job *job);
