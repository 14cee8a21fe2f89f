/* Copies the parts of a recording that pass a filter into another recording. */
#pragma once

#include "recording/recording.h"

struct tag_filter {
	const char *name;
	const GRegex *value;
};

/* A sample must pass each part that is given. */
struct filter {
	const GArray *pids; /* of int32_t */
	const GArray *tids;
	const GRegex *thread_name; /* the kernel's, or the program's */
	uint64_t from_ns; /* see range.h */
	uint64_t to_ns; /* 0 for no limit */
	/* Tried on "name (file:line)" of every frame, whatever the view shows. */
	const GRegex *focus;
	const GRegex *ignore;
	const struct tag_filter *tags; /* only samples have tags, so these apply to nothing else */
	size_t tag_count;
};

/* A new recording of the samples that pass, with only the frames and sources that they need. */
struct recording *filter_apply(const struct filter *filter, const struct recording *recording);

/* Copies all but metadata and weights. Equal stacks merge if `whole` was built only by this. */
void filter_add_all(struct recording *whole, const struct recording *part);
