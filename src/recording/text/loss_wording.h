/*
 * Losses in words for people. A loss's `reason` is a public value that scripts match, and never
 * changes; these sentences may. They are found by the loss's code, so old recordings get them too.
 */
#pragma once

#include "recording/recording.h"

enum loss_weight {
	WEIGHT_BY_SHARE, /* major from 1% of the recording's total, and else minor */
	WEIGHT_MAJOR, /* results are missing or wrong */
	WEIGHT_MINOR, /* it hardly changes what a reader concludes */
};

struct loss_wording {
	const char *code; /* NULL ends a table */
	/*
	 * For LOSS_EVENTS, whole sentences, in which # stands for the count, @ for that amount of
	 * the recording's unit, and {one|many} for the form that the count takes. For the other
	 * effects, only the cause, to follow "... has an incomplete stack: ".
	 */
	const char *text;
	enum loss_weight weight;
	const char *remedy; /* replaces the loss's own; may be NULL */
};

/* NULL for a code that only a later release knows. */
const struct loss_wording *loss_wording_find(const char *code);

/* "1.2% of the samples (35) have an incomplete stack: ...", and its remedy. The caller frees it. */
char *loss_wording_describe(const struct recording *recording, const struct loss *loss);

bool loss_wording_is_major(const struct recording *recording, const struct loss *loss);

/* The part of the recording's total that the loss affects, from 0 to 1; or -1 if not comparable. */
double loss_wording_share(const struct recording *recording, const struct loss *loss);
