/* Ranks functions by samples. A sample counts for its innermost script frame, or else its leaf. */
#pragma once

#include "recording/recording.h"

struct hot_function {
	char *label; /* safe to print */
	uint64_t count;
};

/* A new array of the `limit` hottest struct hot_function, hottest first. */
GArray *hottest_functions(const struct recording *recording, const struct sample *samples,
			  guint count, guint limit);
