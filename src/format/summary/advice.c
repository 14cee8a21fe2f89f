#include "format/summary/advice.h"

#include "format/output/describe.h"
#include "format/summary/command.h"
#include "recording/own/kinds.h"
#include "recording/text/shell_words.h"

#define COMMAND_LINES_MAX 3
#define OUTSIDE_PERCENT_MIN 90

void advice_add(struct advice *advice, const char *arguments, const char *format, ...)
{
	va_list values;

	if (advice->count == ADVICE_ITEMS_MAX)
		return;
	va_start(values, format);
	advice->items[advice->count].reason = g_strdup_vprintf(format, values);
	va_end(values);
	advice->items[advice->count++].command = command_for_target(advice->recording, arguments);
}

/* The top folder of the library script with the greatest count, if that is over a quarter; or NULL.
 */
static char *busiest_library(const struct weighted_stacks *stacks)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
	const struct frame *busiest = NULL;
	uint64_t most = stacks->whole / 4;

	for (guint index = 0; index < stacks->sums->len; index++) {
		const struct sample *sum = &g_array_index(stacks->sums, struct sample, index);
		const struct frame *frame = kinds_of_caller(stacks->recording, sum->stack).frame;

		if (!frame || !frame->package || !frame_is_script(frame) || frame->file[0] == '<')
			continue;

		uint64_t count =
			sum->count + GPOINTER_TO_SIZE(g_hash_table_lookup(counts, frame->package));

		g_hash_table_insert(counts, (void *)frame->package, GSIZE_TO_POINTER(count));
		if (count > most) {
			most = count;
			busiest = frame;
		}
	}
	if (!busiest)
		return NULL;
	/* The file of an installed command is not shown from its package on. */
	return g_str_has_prefix(busiest->file + (busiest->file[0] == '_'), busiest->package) &&
			       busiest->file[0] != '/'
		       ? g_strndup(busiest->file, strcspn(busiest->file, "/"))
		       : g_strdup(busiest->file);
}

void advice_on_own_code(struct advice *advice, const struct weighted_stacks *stacks,
			const struct own_lines *lines, const char *subcommand)
{
	g_autoptr(GPtrArray) hottest = own_lines_hottest(lines);
	const struct own_line *first = hottest->len ? hottest->pdata[0] : NULL;
	const struct recording *recording = stacks->recording;

	if (describe_percent(lines->outside, stacks->whole) >= OUTSIDE_PERCENT_MIN) {
		g_autofree char *library = busiest_library(stacks);
		g_autoptr(GString) arguments = g_string_append(g_string_new(subcommand), " --own");

		if (!library)
			return;
		shell_words_append(arguments, library);
		advice_add(
			advice, arguments->str,
			"Hardly any of this is under own code. If %s is yours, say so:", library);
	} else if (first && !first->line && !recording->runtimes->len &&
		   !recording_is(recording, RECORDING_IMPORTED)) {
		g_autofree char *arguments = g_strconcat(subcommand, " --inline", NULL);

		advice_add(advice, arguments,
			   "For lines of native code, record with --inline. It needs a build with "
			   "-g:");
	}
}

int advice_lines(const struct advice *advice)
{
	int lines = 3;

	for (int index = 0; index < advice->count; index++)
		lines += 1 +
			 MIN(command_count_lines(advice->items[index].command), COMMAND_LINES_MAX);
	return lines;
}

void advice_finish(struct advice *advice, struct screen *screen)
{
	screen->reserved = 0;
	screen_heading(screen, "Next");
	for (int index = 0; index < advice->count; index++) {
		screen_line(screen, "  %s", advice->items[index].reason);
		command_write(screen, advice->items[index].command);
		g_free(advice->items[index].reason);
		g_free(advice->items[index].command);
	}
	advice->count = 0;
	screen_line(screen, "  %s",
		    advice->closing
			    ?: "For whole stacks, add -o profile.html (a flame graph) or --format "
			       "text.");
}
