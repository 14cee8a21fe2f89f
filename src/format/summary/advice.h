/* The end of a summary: the commands to try next, where the data suggests any. */
#pragma once

#include "format/summary/sections.h"

#define ADVICE_ITEMS_MAX 2

struct advice {
	const struct recording *recording;
	const char *closing; /* where to find the rest; NULL for a profile's words */
	int count;
	struct {
		char *reason;
		char *command;
	} items[ADVICE_ITEMS_MAX];
};

/*
 * Adds a sentence, and the command "transect ARGUMENTS" for the recording's target. Advice comes in
 * order of importance, and what exceeds ADVICE_ITEMS_MAX is dropped.
 */
void advice_add(struct advice *advice, const char *arguments, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* If own code has little of the count, suggests --own; if it has no line numbers, --inline. */
void advice_on_own_code(struct advice *advice, const struct weighted_stacks *stacks,
			const struct own_lines *lines, const char *subcommand);

/* The most lines that advice_finish() will write. */
int advice_lines(const struct advice *advice);

/* Writes the advice and where to find the whole stacks, and frees it. */
void advice_finish(struct advice *advice, struct screen *screen);
