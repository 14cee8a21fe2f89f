#include "format/input/lines.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define QUOTED_MAX_BYTES 60

char *lines_next(struct lines *lines)
{
	char *line = lines->rest;

	if (!*line)
		return NULL;

	char *end = line + strcspn(line, "\r\n");
	/* A line ending that was converted to CRLF twice is CR CR LF. */
	char *next = end + (end[0] == '\r') + (end[0] == '\r' && end[1] == '\r');

	lines->rest = *next == '\n' ? next + 1 : end + !!*end;
	lines->number++;
	*end = '\0';
	if (g_str_has_prefix(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	return g_strchomp(line);
}

bool lines_refuse(const struct lines *lines, const char *line, const char *problem,
		  const char *remedy, GError **error)
{
	size_t length = strlen(line);

	/* Quote the end of a long line, since that is where the count belongs. */
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "line %zu %s: \"%s%s\"\n%s",
		    lines->number, problem, length > QUOTED_MAX_BYTES ? "..." : "",
		    line + length - MIN(length, QUOTED_MAX_BYTES), remedy);
	return false;
}
