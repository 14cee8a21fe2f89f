/*
 * Titles, totals and warnings in words for people: on terminals, in summaries and in pages. Scripts
 * get stable_text.h. The caller frees results but for const.
 */
#pragma once

#include "recording/text/amount.h"
#include "recording/transform/comparison.h"

static inline double describe_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

const char *describe_title(const struct recording *recording);

/* A count in the recording's unit: "6.11 s", "1 sample", "95 MiB". See also amount.h. */
char *describe_amount(const struct recording *recording, uint64_t count);

/*
 * "2,991 samples in 3.0 s at 997 Hz" or "6.11 s of wall time across 3 threads in 2.0 s", and the
 * names of the runtimes after a semicolon. describe_capture() is all of that from " in" on.
 */
char *describe_totals(const struct recording *recording);
char *describe_capture(const struct recording *recording);

/* In the order in which people should read them. */
enum warning_level {
	WARNING_ALERT, /* the capture was aimed wrongly or is blind: show it before the results */
	WARNING_MAJOR, /* enough is missing to change a conclusion */
	WARNING_NOTE, /* how to read the results */
	WARNING_MINOR, /* a trifle, which may be folded away and never heads anything */
};

struct warning {
	enum warning_level level;
	char *text; /* whole sentences */
	char *command; /* what to run instead, which should not be wrapped; may be NULL */
	double share; /* of the total that it affects, from 0 to 1; -1 if that is not known */
};

static inline bool warning_matters(const struct warning *warning)
{
	return warning->level != WARNING_MINOR;
}

/*
 * A struct warning for an interrupted capture, a filter, every loss and every note, the weightiest
 * first. The array owns their strings.
 */
GArray *describe_ranked_warnings(const struct recording *recording);

/* A further warning, for outputs that tell own code from libraries; or NULL. */
const char *describe_own_code_doubt(const struct recording *recording);

/* One of them as a line, with its command; and all of them, in order. */
char *describe_warning(const struct warning *warning);
GPtrArray *describe_warnings(const struct recording *recording);

/* "Before: a.transect, 2,991 samples ...", with describe_totals() or stable_text_totals(). */
char *describe_side(const struct comparison *comparison, enum side side,
		    char *(*word_totals)(const struct recording *recording));

/* A sentence that says which total a comparison's percentages refer to. */
const char *describe_scale(const struct comparison *comparison);
