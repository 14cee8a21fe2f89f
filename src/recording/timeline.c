#include "recording/timeline.h"

#include <stdlib.h>

#define SPANS_MAX 200000
#define WAITS_MAX 200000
#define FIRST_RESOLUTION_NS 100000000

void timeline_init(struct timeline *timeline)
{
	*timeline = (struct timeline){
		.intervals = g_array_new(false, false, sizeof(struct interval)),
		.lifetimes = g_array_new(false, true, sizeof(struct thread_lifetime)),
		.spans = g_array_new(false, false, sizeof(struct thread_span)),
		.waits = g_array_new(false, false, sizeof(struct thread_wait)),
		.spans_max = SPANS_MAX,
	};
}

void timeline_clear(struct timeline *timeline)
{
	g_array_unref(timeline->intervals);
	g_array_unref(timeline->lifetimes);
	g_array_unref(timeline->spans);
	g_array_unref(timeline->waits);
}

uint64_t thread_span_length_ns(const struct thread_span *span)
{
	uint64_t length_ns = 0;

	for (enum activity activity = 0; activity < ACTIVITIES; activity++)
		length_ns += span->ns[activity];
	return length_ns;
}

/* Nothing is lost by joining two spans of one and the same activity. */
static bool can_join(const struct timeline *timeline, const struct thread_span *one,
		     const struct thread_span *next)
{
	int activities = 0;

	for (enum activity activity = 0; activity < ACTIVITIES; activity++)
		activities += one->ns[activity] || next->ns[activity];
	return activities <= 1 || (timeline->resolution_ns &&
				   one->start_ns / timeline->resolution_ns ==
					   (next->start_ns + thread_span_length_ns(next) / 2) /
						   timeline->resolution_ns);
}

/* Merges the span into its thread's last, or stores it at `index` (<= len) and returns true. */
static bool put_span(struct timeline *timeline, struct thread_span span, guint index)
{
	guint *last = &timeline_lifetime(timeline, span.lifetime)->last_span;

	if (*last > timeline->sealed_spans &&
	    can_join(timeline, timeline_span(timeline, *last - 1), &span)) {
		for (enum activity activity = 0; activity < ACTIVITIES; activity++)
			timeline_span(timeline, *last - 1)->ns[activity] += span.ns[activity];
		return false;
	}
	g_array_set_size(timeline->spans, MAX(timeline->spans->len, index + 1));
	*timeline_span(timeline, index) = span;
	*last = index + 1;
	return true;
}

static void rejoin_spans(struct timeline *timeline)
{
	guint kept = 0;

	timeline->sealed_spans = 0;
	for (guint index = 0; index < timeline->lifetimes->len; index++)
		timeline_lifetime(timeline, index)->last_span = 0;
	for (guint index = 0; index < timeline->spans->len; index++)
		kept += put_span(timeline, *timeline_span(timeline, index), kept);
	g_array_set_size(timeline->spans, kept);
}

void timeline_add_span(struct timeline *timeline, const struct thread_span *span)
{
	put_span(timeline, *span, timeline->spans->len);
	if (timeline->spans->len <= timeline->spans_max)
		return;
	/* Each thread needs a span of its own, so the limit grows with the threads. */
	timeline->spans_max = MAX(SPANS_MAX, 4 * timeline->lifetimes->len);
	timeline->compactions++;
	for (rejoin_spans(timeline); timeline->spans->len > timeline->spans_max / 3 * 2;
	     rejoin_spans(timeline))
		timeline->resolution_ns = MAX(2 * timeline->resolution_ns, FIRST_RESOLUTION_NS);
}

static int compare_numbers(const void *one, const void *other)
{
	return (*(const uint64_t *)one > *(const uint64_t *)other) -
	       (*(const uint64_t *)one < *(const uint64_t *)other);
}

static void drop_shorter_waits(struct timeline *timeline)
{
	guint count = timeline->waits->len, kept = 0;
	g_autofree uint64_t *lengths = g_new(uint64_t, count);

	for (guint index = 0; index < count; index++)
		lengths[index] = timeline_wait(timeline, index)->end_ns -
				 timeline_wait(timeline, index)->start_ns;
	qsort(lengths, count, sizeof(*lengths), compare_numbers);
	timeline->min_wait_ns = lengths[count / 2] + 1;
	for (guint index = 0; index < count; index++) {
		const struct thread_wait *wait = timeline_wait(timeline, index);

		if (wait->end_ns - wait->start_ns >= timeline->min_wait_ns)
			*timeline_wait(timeline, kept++) = *wait;
	}
	g_array_set_size(timeline->waits, kept);
	timeline->compactions++;
}

void timeline_add_wait(struct timeline *timeline, const struct thread_wait *wait)
{
	if (wait->end_ns - wait->start_ns >= timeline->min_wait_ns)
		g_array_append_vals(timeline->waits, wait, 1);
	if (timeline->waits->len > WAITS_MAX)
		drop_shorter_waits(timeline);
}

void timeline_seal(struct timeline *timeline)
{
	timeline->sealed_spans = timeline->spans->len;
	timeline->updates++;
}

const char *activity_name(enum activity activity)
{
	static const char *const names[ACTIVITIES] = { "running", "runnable", "io", "gil",
						       "sleeping" };

	return names[activity];
}
