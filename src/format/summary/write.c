/* The summary: one screen for a person, with the answer first. */
#include "format/summary/summaries.h"
#include "recording/state/state.h"

static void write_summary(const struct report_options *options, const struct recording *recording,
			  FILE *file)
{
	struct screen screen = screen_new(options);

	if (recording_is(recording, RECORDING_DUMP))
		summary_of_dump(&screen, recording);
	else if (recording_is(recording, RECORDING_TRACE))
		summary_of_trace(&screen, recording);
	else if (recording_is(recording, RECORDING_ALLOC))
		summary_of_alloc(&screen, recording);
	else if (state_applies_to(recording))
		summary_of_wall(&screen, recording);
	else
		summary_of_profile(&screen, recording);
	screen_finish(&screen, file);
}

static void write_comparison(const struct report_options *options,
			     const struct comparison *comparison, FILE *file)
{
	struct screen screen = screen_new(options);

	summary_of_comparison(&screen, comparison);
	screen_finish(&screen, file);
}

const struct format summary_format = { .name = "summary",
				       .ending = ".summary",
				       .write = write_summary,
				       .write_comparison = write_comparison,
				       .traits = FORMAT_SOURCE };
