/* Files that we write: replaced whole or not at all, and owned by the user behind sudo. */
#pragma once

#include <stdio.h>

#include "process/user.h"

typedef void output_writer(FILE *file, void *context);

/* Fails as output_file_write() would on opening, and leaves nothing behind. */
bool output_file_check(const char *path, GError **error);

/* `owner` may be NULL. */
bool output_file_write(const char *path, const struct user *owner, output_writer *writer,
		       void *context, GError **error);

/* Writes to a new private file in the temporary folder. Returns its path to free, or NULL. */
char *output_file_rescue(const char *ending, const struct user *owner, output_writer *writer,
			 void *context);
