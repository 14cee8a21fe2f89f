/* The summary of a profile of CPU time, or of events. */
#include "format/output/describe.h"
#include "format/summary/advice.h"
#include "format/summary/summaries.h"
#include "recording/own/kinds.h"
#include "recording/transform/range.h"
#include "recording/transform/sums.h"

#define SAMPLES_MIN 100
#define SECONDS_MIN 0.5
#define BUSY_PERCENT_MIN 50
#define COLLECTOR_PERCENT_MIN 10
#define IMPORT_PERCENT_MIN 25

/* Of one CPU. Returns -1 if that is not known. */
static double busy_percent(const struct recording *recording)
{
	double length_ns = (double)range_length_ns(range_of_recording(recording));

	if (!recording->metadata.duration_ns || length_ns < SECONDS_MIN * 1e9 ||
	    recording->metadata.filter)
		return -1;
	return 100 * (double)recording->reported * (double)recording->metadata.period_ns /
	       length_ns;
}

static bool is_importing(const struct recording *recording, uint32_t stack)
{
	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller)
		if (recording_frame(recording, recording_stack(recording, stack)->frame)->role ==
		    FRAME_IMPORTS)
			return true;
	return false;
}

static bool has_alert(const struct recording *recording)
{
	g_autoptr(GArray) warnings = describe_ranked_warnings(recording);

	return warnings->len && g_array_index(warnings, struct warning, 0).level == WARNING_ALERT;
}

static void advise_on_cpu_time(struct advice *advice, const struct weighted_stacks *stacks)
{
	const struct recording *recording = stacks->recording;
	bool is_launched = recording_was_launched(recording);
	double busy = busy_percent(recording);
	uint64_t collecting = 0, importing = 0, elsewhere = 0;

	for (guint index = 0; index < stacks->sums->len; index++) {
		const struct sample *sum = &g_array_index(stacks->sums, struct sample, index);

		if (kinds_of_stack(recording, sum->stack).kind == KIND_COLLECTOR)
			collecting += sum->count;
		if (kinds_of_caller(recording, sum->stack).kind == KIND_PROGRAM)
			elsewhere += sum->count;
		if (is_importing(recording, sum->stack))
			importing += sum->count;
	}
	if (busy >= 0 && busy < BUSY_PERCENT_MIN)
		advice_add(
			advice, "profile --wall",
			"It ran for only %.0f%% of the time. To see if it waited or was preempted:",
			busy);
	else if (recording->languages->len &&
		 describe_percent(elsewhere, stacks->whole) >= BUSY_PERCENT_MIN)
		advice_add(advice, "profile --wall",
			   "Other programs take %.0f%%. To see which lines wait for them:",
			   describe_percent(elsewhere, stacks->whole));
	if (recording_counts_samples(recording) && stacks->whole < SAMPLES_MIN && !is_launched &&
	    recording->metadata.period_ns > 2000000)
		advice_add(advice, "profile -F 997",
			   "So few samples give only rough shares. Sample for longer, or faster:");
	if (recording_counts_samples(recording) && stacks->whole < SAMPLES_MIN)
		return;
	if (is_launched && describe_percent(importing, stacks->whole) >= IMPORT_PERCENT_MIN)
		advice_add(advice, "trace --imports", "Loading modules takes %.0f%%. To see which:",
			   describe_percent(importing, stacks->whole));
	if (describe_percent(collecting, stacks->whole) >= COLLECTOR_PERCENT_MIN)
		advice_add(advice, is_launched ? "trace --gc" : "trace --gc --inject",
			   "The collector takes %.0f%%. To see its pauses, and what sets them off:",
			   describe_percent(collecting, stacks->whole));
}

void summary_of_profile(struct screen *screen, const struct recording *recording)
{
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_ALL_THREADS });
	struct weighted_stacks stacks = { recording, sums, recording->reported };
	g_autoptr(OwnLines) lines = sections_count_lines(&stacks);
	g_autofree char *totals = describe_totals(recording);
	g_autofree char *time = sections_amount(recording, recording->reported);
	bool is_time = recording_is_cpu_time(recording) || unit_is_time(recording_unit(recording));
	struct advice advice = { recording };

	if (recording_is_cpu_time(recording) && recording_counts_samples(recording) &&
	    stacks.whole) {
		g_autofree char *counted = g_steal_pointer(&totals);

		totals = g_strdup_printf("%s of CPU time: %s", time, counted);
	}
	sections_title(screen, recording, totals);
	if (!stacks.whole)
		return;
	advice_on_own_code(&advice, &stacks, lines, "profile");
	if (recording_is_cpu_time(recording) && !recording_is(recording, RECORDING_IMPORTED) &&
	    !has_alert(recording))
		advise_on_cpu_time(&advice, &stacks);
	screen->reserved = advice_lines(&advice);
	if (!sections_are_all_own(&stacks)) {
		screen_heading(screen, is_time ? "Where the time went" : "By kind of code");
		sections_kinds(screen, &stacks);
	}
	if (screen->options->view.frames == VIEW_MIXED || screen->options->view.frames == VIEW_OWN)
		sections_own_lines(screen, &stacks, lines,
				   "Hottest own lines, each with the library code beneath it",
				   sections_row_limit(screen));
	sections_calls(screen, &stacks, lines);
	advice_finish(&advice, screen);
}
