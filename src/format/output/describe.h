/* The words in which outputs speak of a recording as a whole. The caller frees what is not const.
 */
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

/* A sentence for each loss, and for all else that keeps the recording from being the whole truth.
 */
GPtrArray *describe_caveats(const struct recording *recording);

/* "Before: a.transect, 2991 samples ..." */
char *describe_side(const struct comparison *comparison, enum side side);

/* A sentence on what a comparison's percentages are of. */
const char *describe_scale(const struct comparison *comparison);
