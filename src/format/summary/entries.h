/* What the summaries of traces, allocations and comparisons share in laying out their entries. */
#pragma once

#include "format/summary/sections.h"
#include "format/summary_tables/place.h"

#define ENTRIES_DETAIL_COLUMNS (SCREEN_COLUMNS - SECTIONS_DETAIL_INDENT)

/* `usual`, or what --top says. */
guint entries_limit(const struct screen *screen, guint usual);

/* Whether an entry of `lines` still fits. If it is the first, this writes the heading. */
bool entries_begin(struct screen *screen, guint index, int lines, const char *heading);

/* Whether a row of a ranking is worth its lines. The first always is. */
bool entries_matters(guint index, uint64_t count, uint64_t whole);

/* `lead` and `title`, and under them `source` and the `details`, unless those are NULL or empty. */
void entries_write(struct screen *screen, const char *lead, const char *title, const char *source,
		   const char *const *details, size_t count);

#define ENTRIES_WRITE(screen, lead, title, source, ...)                                            \
	entries_write(screen, lead, title, source, (const char *[]){ __VA_ARGS__ },                \
		      G_N_ELEMENTS(((const char *[]){ __VA_ARGS__ })))

/* The rest return new strings, of at most `width` columns where they take that. */

/* "export (job.py:36)", for a function as a whole. */
char *entries_function(const struct frame *frame, int width);

/* "job.py:38 in export", or the above if there is no line. */
char *entries_line(const struct frame *frame, uint32_t line, int width);

/* "-> dumps (json): REMARK", or the remark alone. The name is cut first. Either may be NULL. */
char *entries_call(const struct frame *callee, const char *remark, int width);

/* "ThreadPool#spawn (puma) -> Mutex#sleep", for a place outside own code. */
char *entries_outside(struct place place, int width);

/* `arguments` of a command that needs the shim, with --inject for a process that was running. */
char *entries_with_shim(const struct recording *recording, const char *arguments);
