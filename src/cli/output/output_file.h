/*
 * Output files: replaced atomically, and owned by the user who ran sudo. Their paths are resolved
 * as base/file/safe_path.h describes.
 */
#pragma once

#include <stdio.h>

#include "base/file/safe_path.h"

/* A written file that stays open. The caller owns both fields. */
struct output_kept {
	struct safe_path resolved;
	int fd;
};

struct output_job {
	void (*write)(FILE *file, const void *context);
	const void *context;
	const struct user *owner; /* may be NULL */
	int cancel_fd; /* see output_stream.h */
	const char *companion; /* the suffix of a file to remove with the old one; may be NULL */
	struct output_kept *kept; /* filled in on success, for a regular file; may be NULL */
};

/* Whether it is a FIFO or a device, which is written in place. */
bool output_file_is_special(const char *path);

/* Fails as output_file_write() would on opening, and leaves nothing behind. */
bool output_file_check(const char *path, const struct user *owner, GError **error);

bool output_file_write(const char *path, const struct output_job *job, GError **error);

/* EPIPE, as when piped to head, is not a failure. */
bool output_file_write_stdout(const struct output_job *job, GError **error);

/* Writes to a new private file in the temporary folder. Returns its path to free, or NULL. */
char *output_file_rescue(const char *ending, const struct output_job *job);
