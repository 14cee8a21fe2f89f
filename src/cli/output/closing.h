/*
 * The closing lines on stderr: totals, warnings, and the files written. A terminal gets them in
 * people's words, without what a summary on stdout has just said. Anything else gets the lines that
 * scripts parse.
 */
#pragma once

#include "cli/output/outputs.h"

/* After a capture's outputs have been written. */
void closing_print(const struct outputs *outputs, const struct recording *recording);

/* The same in two parts, for a profile that was read from a file. `name` is safe to print. */
void closing_print_input(const struct outputs *outputs, const struct recording *recording,
			 const char *name);
void closing_print_written(const struct outputs *outputs);
