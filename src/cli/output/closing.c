#include "cli/output/closing.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/options/messages.h"
#include "cli/output/closing_terminal.h"
#include "format/output/describe.h"
#include "format/output/stable_text.h"
#include "recording/escape.h"

static void append_totals(GString *text, const struct recording *recording)
{
	g_string_append_printf(
		text,
		"transect: %" PRIu64 " %s taken in %.1f s: %" PRIu64 " reported, %" PRIu64
		" lost; %.0f%% counted in the kernel",
		recording->metadata.taken, recording_unit(recording).name,
		(double)recording->metadata.duration_ns / NS_PER_SECOND,
		recording->reported + recording->metadata.filtered_out,
		recording_loss_total(recording, LOSS_DROPPED),
		describe_percent(recording->metadata.counted_in_kernel, recording->metadata.taken));
	for (guint index = 0; index < recording->runtimes->len; index++)
		g_string_append_printf(text, "%s%s", index ? ", " : "; ",
				       (const char *)recording->runtimes->pdata[index]);
	g_string_append_c(text, '\n');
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
		g_string_append(text, message_is_terminal() ? "Wrote " : "  Wrote ");
		escape_append(text, written->pdata[index], "");
		g_string_append_c(text, '\n');
	}
}

static void append_for_scripts(GString *text, const struct recording *recording)
{
	g_autofree char *traced =
		recording_has_trace(recording) ? stable_text_totals(recording) : NULL;

	if (traced)
		g_string_printf(text, "transect: %s\n", traced);
	else if (!recording_is(recording, RECORDING_DUMP))
		append_totals(text, recording);
	append_losses(text, recording);
	for (guint index = 0; index < recording->notes->len; index++)
		g_string_append_printf(text, "  %s\n",
				       (const char *)recording->notes->pdata[index]);
}

void closing_print(const struct outputs *outputs, const struct recording *recording)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (message_is_terminal())
		closing_terminal_append(text, outputs, recording, NULL);
	else
		append_for_scripts(text, recording);
	append_written(text, outputs->written);
	fputs(text->str, stderr);
}

static void append_input_for_scripts(GString *text, const struct recording *recording,
				     const char *name)
{
	g_autoptr(GPtrArray) warnings = stable_text_warnings(recording);
	g_autofree char *totals = stable_text_totals(recording);

	g_string_append_printf(text, "transect: %s: %s\n", name, totals);
	for (guint index = 0; index < warnings->len; index++)
		g_string_append_printf(text, "  %s\n", (const char *)warnings->pdata[index]);
}

void closing_print_input(const struct outputs *outputs, const struct recording *recording,
			 const char *name)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (message_is_terminal())
		closing_terminal_append(text, outputs, recording, name);
	else
		append_input_for_scripts(text, recording, name);
	if (recording->metadata.guess == GUESSED_THREADS)
		g_string_append_printf(text,
				       "  Each stack's first field was taken for a thread's name.%s"
				       "If it is a function, give --roots frames.\n",
				       message_is_terminal() ? "\n  " : " ");
	fputs(text->str, stderr);
}

void closing_print_written(const struct outputs *outputs)
{
	g_autoptr(GString) text = g_string_new(NULL);

	append_written(text, outputs->written);
	fputs(text->str, stderr);
}
