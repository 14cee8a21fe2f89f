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

/* Starts as zeros, but for `wanted`. */
struct austin {
	const char *wanted; /* --value; may be NULL */
	enum austin_mode mode;

	/* Private. */
	bool has_banner, mode_is_assumed;
	const struct austin_value *value;
	uint64_t duration_us;
};

/* Takes what a comment says. Fails if a mode is unknown, is a second one, or lacks the value
 * wanted. */
bool austin_take_comment(struct austin *austin, const char *line, GError **error);

/* Is given the first line with a stack, by which Austin's output is known even without comments. */
bool austin_take_first_stack(struct austin *austin, const char *line, GError **error);

/* Sets the line's count from its last field. Only once there is a mode. */
enum count_form austin_parse_count(const struct austin *austin, const char *text,
				   struct folded_line *line);

/* Sets the recording's unit and duration, if there is a mode. */
void austin_describe(const struct austin *austin, struct recording *recording);
