#include "cli/output/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/options/messages.h"
#include "format/output/describe.h"
#include "format/output/hottest.h"
#include "format/output/stable_text.h"
#include "recording/escape.h"

#define HOTTEST_SHOWN 8

static void append_totals(GString *text, const struct recording *recording)
{
	g_string_append_printf(
		text,
		"%stransect:%s %" PRIu64 " %s taken in %.1f s: %" PRIu64 " reported, %" PRIu64
		" lost; %.0f%% counted in the kernel",
		message_bold(true), message_bold(false), recording->metadata.taken,
		recording_unit(recording).name,
		(double)recording->metadata.duration_ns / NS_PER_SECOND,
		recording->reported + recording->metadata.filtered_out,
		recording_loss_total(recording, LOSS_DROPPED),
		describe_percent(recording->metadata.counted_in_kernel, recording->metadata.taken));
	for (guint index = 0; index < recording->runtimes->len; index++)
		g_string_append_printf(text, "%s%s", index ? ", " : "; ",
				       (const char *)recording->runtimes->pdata[index]);
	g_string_append_c(text, '\n');
	if (!recording->metadata.taken && recording_counts_samples(recording) &&
	    recording_is(recording, RECORDING_PROFILE))
		g_string_append(text, "  The target used too little CPU time to be sampled. "
				      "Try longer, or a higher -F.\n");
}

static void append_hottest(GString *text, const struct recording *recording)
{
	g_autoptr(GArray) functions = hottest_functions(recording, recording_sample(recording, 0),
							recording->samples->len, HOTTEST_SHOWN);

	if (functions->len)
		g_string_append(text, "  Hottest functions, each with the native code it calls:\n");
	for (guint index = 0; index < functions->len; index++) {
		const struct hot_function *function =
			&g_array_index(functions, struct hot_function, index);

		g_string_append_printf(text, "  %s%6.1f%%%s  %s\n", message_bold(true),
				       describe_percent(function->count, recording->reported),
				       message_bold(false), function->label);
	}
}

static void append_losses(GString *text, const struct recording *recording)
{
	g_autoptr(GString) remedies = g_string_new(NULL);
	uint64_t missed = recording_loss_total(recording, LOSS_MISSED);

	for (guint index = 0; index < recording->losses->len; index++) {
		const struct loss *loss = &g_array_index(recording->losses, struct loss, index);
		g_autofree char *line = stable_text_loss(loss);

		g_string_append_printf(text, "  %s", line);
		if (loss->remedy)
			g_string_append_printf(loss->effect == LOSS_MISSED ? remedies : text, " %s",
					       loss->remedy);
		g_string_append_c(text, '\n');
	}
	/* BCC's warning counts stack traces, so it fits only if the unit is samples. */
	if (missed && !recording_counts_samples(recording))
		g_string_append_printf(text, " %s\n", remedies->str);
	else if (missed)
		g_string_append_printf(
			text, "WARNING: %" PRIu64 " stack traces could not be displayed.%s\n",
			missed, remedies->str);
}

static void append_written(GString *text, const GPtrArray *written)
{
	for (guint index = 0; index < written->len; index++) {
		g_string_append(text, "  Wrote ");
		escape_append(text, written->pdata[index], "");
		g_string_append_c(text, '\n');
	}
}

void summary_print(const struct recording *recording, const GPtrArray *written)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *traced =
		recording_has_trace(recording) ? stable_text_totals(recording) : NULL;

	if (traced)
		g_string_printf(text, "%stransect:%s %s\n", message_bold(true), message_bold(false),
				traced);
	else if (!recording_is(recording, RECORDING_DUMP))
		append_totals(text, recording);
	if (message_is_terminal() && recording_is(recording, RECORDING_PROFILE))
		append_hottest(text, recording);
	append_losses(text, recording);
	for (guint index = 0; index < recording->notes->len; index++)
		g_string_append_printf(text, "  %s\n",
				       (const char *)recording->notes->pdata[index]);
	append_written(text, written);
	fputs(text->str, stderr);
}

void summary_print_input(const struct recording *recording, const char *name)
{
	g_autoptr(GPtrArray) caveats = stable_text_warnings(recording);
	g_autofree char *totals = stable_text_totals(recording);

	fprintf(stderr, "%stransect:%s %s: %s\n", message_bold(true), message_bold(false), name,
		totals);
	for (guint index = 0; index < caveats->len; index++)
		fprintf(stderr, "  %s\n", (const char *)caveats->pdata[index]);
	if (recording->metadata.guess == GUESSED_THREADS)
		fputs("  Each stack's first field was taken for a thread's name. If it is a "
		      "function, give --roots frames.\n",
		      stderr);
}

void summary_print_written(const GPtrArray *written)
{
	g_autoptr(GString) text = g_string_new(NULL);

	append_written(text, written);
	fputs(text->str, stderr);
}
