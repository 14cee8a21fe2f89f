/* The lines of a profile in text, however it was saved. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct lines {
	char *rest; /* the caller's text, which is cut up in place */
	size_t number; /* of the last line given, from 1 */
};

/* The next line, without a byte order mark or blanks at its end; or NULL. LF, CRLF and CR end one.
 */
char *lines_next(struct lines *lines);

/* Sets an error that quotes the line, and returns false. */
bool lines_refuse(const struct lines *lines, const char *line, const char *problem,
		  const char *remedy, GError **error);
