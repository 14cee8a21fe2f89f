/* The parts that the summaries of several commands share. Each keeps within screen_room(). */
#pragma once

#include "format/summary/screen.h"
#include "recording/own/lines.h"

/* The most lines of an own line's entry, and the indentation of those after its first. */
#define SECTIONS_ENTRY_LINES 5
#define SECTIONS_DETAIL_INDENT 10

/* Stacks with counts, in the recording's unit. */
struct weighted_stacks {
	const struct recording *recording;
	const GArray *sums; /* of struct sample, of which `stack` and `count` are used */
	uint64_t whole; /* what percentages are of */
};

/* The target, `totals`, and sections_alerts(). */
void sections_title(struct screen *screen, const struct recording *recording, const char *totals);

/* The warnings that change how the figures should be read, such as a wrong target. */
void sections_alerts(struct screen *screen, const struct recording *recording);

/* Own code, libraries by package, built-ins, the collector and the kernel. */
void sections_kinds(struct screen *screen, const struct weighted_stacks *stacks);

/* Appends only the kinds to a row: ": libraries 45%, kernel 12%". */
void sections_append_kinds(GString *line, const struct weighted_stacks *stacks);

/* Only the packages, in one line. Returns false if there are none to show. */
bool sections_packages(struct screen *screen, const struct weighted_stacks *stacks);

/* Whether that would only say "own code", as for an imported file without paths. */
bool sections_are_all_own(const struct weighted_stacks *stacks);

/* How many own lines to show: --top, or else a few. */
guint sections_row_limit(const struct screen *screen);

/* Counts the stacks, with the functions of one line together. The caller frees the result. */
struct own_lines *sections_count_lines(const struct weighted_stacks *stacks);

/* Up to `limit` of the lines with the most `self`, each with its source and its library call. */
void sections_own_lines(struct screen *screen, const struct weighted_stacks *stacks,
			const struct own_lines *lines, const char *heading, guint limit);

/* A line of source under an entry, in two lines at most. */
void sections_write_source(struct screen *screen, const char *source);

/* One such entry. `lead` holds its figures, and `remark`, if not NULL, follows the call. */
void sections_own_line(struct screen *screen, const struct recording *recording, const char *lead,
		       const struct own_line *line, const char *remark);

/*
 * Up to `limit` of the functions that are most often innermost in `view`. In the `own` view that is
 * of the stacks without own code.
 */
void sections_functions(struct screen *screen, const struct weighted_stacks *stacks,
			enum view_frames view, const char *heading, guint limit);

/* Who calls whom, pruned to `limit` rows. In the `own` view it has own functions only. */
void sections_call_tree(struct screen *screen, const struct weighted_stacks *stacks,
			enum view_frames view, const char *heading, int limit);

/* Those two, in the view that was asked for or else the `own` view, in the room that is left. */
void sections_calls(struct screen *screen, const struct weighted_stacks *stacks,
		    const struct own_lines *lines);

/* The rest return new strings. */

/* As describe_amount(), but samples of CPU time as that time. */
char *sections_amount(const struct recording *recording, uint64_t count);

/* A function's name in at most `width` columns. */
char *sections_function(const char *name, int width);

/* "shop/cart.py:41 in total", in about `width` columns. */
char *sections_line_title(const struct own_line *line, int width);

/* " 26.1%   3.4 s  ", to lead a row. */
char *sections_figures(const struct weighted_stacks *stacks, uint64_t count);

/* "shop/cart.py:41", cut at its start to `width`. `file` may be NULL, and `line` 0. */
char *sections_location(const char *file, uint64_t line, int width);

/* "DataFrame.apply (pandas)", "sorted". */
char *sections_callee(const struct frame *frame);

/* That line of a source file, without its indentation; NULL if the recording lacks it. */
char *sections_source(const struct recording *recording, const char *path, uint64_t line);
