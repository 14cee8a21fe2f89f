/* The one place that stands for a whole stack in a row of a summary. */
#pragma once

#include "recording/view.h"

struct place {
	/* The innermost own frame, or else the `own` view's hint. NULL if the stack is empty. */
	const struct frame *frame;
	const struct frame *callee; /* by which it leaves that frame; may be NULL */
};

struct place place_of_stack(const struct recording *recording, uint32_t stack);

static inline bool place_is_own(struct place place)
{
	return place.frame && place.frame->is_own;
}

/* Appends "export (job.py:38) -> dumps", or "-" for no frame. */
void place_append(struct place place, GString *text);

/* A new string with a line of a source file, or NULL if the recording lacks it. */
typedef char *place_source(const struct recording *recording, const char *path, uint64_t line);

/* Amounts by place, to find the one that has the most. */
struct place_sums;
typedef struct place_sums PlaceSums; /* for g_autoptr */

struct place_sums *place_sums_new(void);
void place_sums_free(struct place_sums *sums);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PlaceSums, place_sums_free)

void place_sums_add(struct place_sums *sums, struct place place, double amount);
double place_sums_total(const struct place_sums *sums);

/*
 * The frame with the greatest amount, which is stored in `amount`, and its greatest callee if that
 * has more than `share` of it. `amount` is then the callee's.
 */
struct place place_sums_greatest(const struct place_sums *sums, double share, double *amount);
