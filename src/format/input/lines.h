/* Splits a text profile into lines. LF, CRLF and CR all end a line. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct lines {
	char *rest; /* the unread part of the caller's text, which is split in place */
	size_t number; /* of the line last returned, from 1 */
};

/* The next line, without a byte order mark or trailing whitespace; NULL at the end. */
char *lines_next(struct lines *lines);

/* Sets an error that quotes the line, and returns false. */
bool lines_refuse(const struct lines *lines, const char *line, const char *problem,
		  const char *remedy, GError **error);
