/*
 * Austin writes folded stacks whose numbers are not samples. Its "# mode:" comment says what they
 * are: microseconds, changes of resident memory in bytes, or in full mode "TIME,IDLE,BYTES".
 */
#pragma once

#include "format/input/counts.h"

enum austin_mode {
	AUSTIN_NO_MODE,
	AUSTIN_WALL,
	AUSTIN_CPU,
	AUSTIN_MEMORY,
	AUSTIN_FULL,
	AUSTIN_MODES,
};

/* Parser state. Zero-initialise everything but `wanted`. */
struct austin {
	const char *wanted; /* --value; may be NULL */
	enum austin_mode mode;

	/* Private. */
	bool has_banner, mode_is_assumed;
	const struct austin_value *value;
	uint64_t duration_us;
};

/* Parses a comment. Fails on an unknown mode, a conflicting one, or one that lacks `wanted`. */
bool austin_parse_comment(struct austin *austin, const char *line, GError **error);

/* Detects Austin's output from its first stack, if it has no comments. Fails as above. */
bool austin_detect(struct austin *austin, const char *line, GError **error);

/* Sets the line's count from its last field, `text`. `austin->mode` must be set. */
enum count_form austin_parse_count(const struct austin *austin, const char *text,
				   struct folded_line *line);

/* Sets the recording's unit, period and duration. Does nothing unless a mode was found. */
void austin_set_metadata(const struct austin *austin, struct recording *recording);
