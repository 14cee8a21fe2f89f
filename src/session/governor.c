#include "session/governor.h"

#include <time.h>

#include "base/clock.h"

#define WINDOW_NS NS_PER_SECOND
#define HALVINGS_MAX 6
#define NOTE_START "For --max-overhead, "

static uint64_t spent_ns(const struct pipeline *pipeline)
{
	struct timespec own;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &own);
	return own.tv_sec * NS_PER_SECOND + own.tv_nsec + pipeline_kernel_cost_ns(pipeline);
}

void governor_step(struct governor *governor, struct pipeline *pipeline)
{
	struct recording *recording = pipeline->recording;
	uint64_t now_ns = clock_now_ns();

	if (!governor->limit_percent || now_ns - governor->since_ns < WINDOW_NS)
		return;

	uint64_t total_ns = spent_ns(pipeline);
	double excess = 100 * (double)(total_ns - governor->spent_ns) /
			(double)(now_ns - governor->since_ns) / governor->limit_percent;
	unsigned int halvings = governor->halvings;

	/* Double the rate only if that leaves headroom, or it would oscillate. */
	if (governor->since_ns && halvings && excess < 0.4)
		halvings--;
	for (; governor->since_ns && excess > 1 && halvings < HALVINGS_MAX; halvings++)
		excess /= 2;
	if (halvings != governor->halvings)
		pipeline_set_rate_divisor(pipeline, 1U << halvings);
	if (halvings) {
		g_autofree char *note =
			g_strdup_printf(NOTE_START "some samples were taken at 1/%u of "
						   "the rate, and count %u times.",
					1U << halvings, 1U << halvings);

		recording_add_note(recording, note);
	}
	if (governor->halvings == HALVINGS_MAX && excess > 1)
		recording_add_note(recording,
				   NOTE_START "even the lowest rate was not low enough.");
	*governor = (struct governor){ governor->limit_percent, halvings, now_ns, total_ns };
}

void governor_drop_notes(struct recording *recording)
{
	for (guint index = recording->notes->len; index--;)
		if (g_str_has_prefix(recording->notes->pdata[index], NOTE_START))
			g_ptr_array_remove_index(recording->notes, index);
}
