/*
 * Lays out a summary: plain ASCII punctuation, at most SCREEN_COLUMNS wide and SCREEN_LINES long.
 * Text that is given to it must be escaped already, as a recording's strings are.
 */
#pragma once

#include "format/formats.h"

#define SCREEN_COLUMNS 80
/* With the heading and the closing lines on stderr, a terminal then gets 60 at most. */
#define SCREEN_LINES 52

struct screen {
	const struct report_options *options;
	GString *text;
	int lines;
	int reserved; /* lines that screen_room() keeps back for what is still to come */
};

struct screen screen_new(const struct report_options *options);

/* Writes the text, and frees it. */
void screen_finish(struct screen *screen, FILE *file);

/* How many more lines a section may use. Lines beyond SCREEN_LINES are dropped. */
int screen_room(const struct screen *screen);

/* One line, which is cut with "..." if it is too wide. */
void screen_line(struct screen *screen, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same in bold, after an empty line unless it is the first. */
void screen_heading(struct screen *screen, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Breaks `text` at spaces. The first line starts with `lead`, and the others with as many spaces.
 */
void screen_paragraph(struct screen *screen, const char *lead, const char *text);

/* Where a line of `width` columns should end: at a space if it can, or at the end of `text`. */
const char *screen_break(const char *text, int width);

/* The columns that `text` takes on a terminal. */
int screen_width(const char *text);

/* New strings of at most `width` columns, with "..." in place of the end or of the start. */
char *screen_cut_end(const char *text, int width);
char *screen_cut_start(const char *text, int width);
