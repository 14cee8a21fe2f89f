/* Titles, totals and warnings that all outputs share. The caller frees results but for const. */
#pragma once

#include "recording/transform/comparison.h"

static inline double describe_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

const char *describe_title(const struct recording *recording);

/* "2991 samples in 3.0 s at 997 Hz", and the names of the runtimes after a semicolon. */
char *describe_totals(const struct recording *recording);

/* "4 incomplete: deeper than the limit." */
char *describe_loss(const struct loss *loss);

/* One sentence each for an interrupted capture, a filter, every loss and every note. */
GPtrArray *describe_warnings(const struct recording *recording);

/* "Before: a.transect, 2991 samples ..." */
char *describe_side(const struct comparison *comparison, enum side side);

/* A sentence that says which total a comparison's percentages refer to. */
const char *describe_scale(const struct comparison *comparison);
