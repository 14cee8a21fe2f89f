#include "format/summary/command.h"

#include "recording/text/shell_words.h"

#define COMMAND_COLUMNS_MAX 140
#define LEAD "    "
/* For the longest ending, a closing quote and a backslash. */
#define ENDING_COLUMNS 2

struct line_break {
	const char *at;
	bool is_quoted;
};

/* After the last space between words that fits, or else within the first word. */
static struct line_break find_break(const char *text, bool is_quoted, int width)
{
	struct line_break in_word = { text, is_quoted }, at_space = { 0 };

	for (const char *at = text; *at;) {
		const char *next =
			g_utf8_next_char(*at == '\\' && !is_quoted && at[1] ? at + 1 : at);
		g_autofree char *piece = g_strndup(at, (size_t)(next - at));

		width -= screen_width(piece);
		if (width < 0)
			return at_space.at ? at_space : in_word;
		is_quoted ^= *at == '\'';
		if (*at == ' ' && !is_quoted)
			at_space = (struct line_break){ next, false };
		in_word = (struct line_break){ next, is_quoted };
		at = next;
	}
	return in_word;
}

static void write_lines(struct screen *screen, const char *command)
{
	struct line_break start = { command };
	const char *lead = LEAD;

	while (*start.at && screen_room(screen)) {
		int width = SCREEN_COLUMNS - ENDING_COLUMNS - (int)strlen(lead);
		struct line_break end = find_break(start.at, start.is_quoted, width);
		const char *ending = !*end.at ? "" : end.is_quoted ? "'\\" : "\\";

		screen_line(screen, "%s%.*s%s", lead, (int)(end.at - start.at), start.at, ending);
		/* Within a word, indentation would split it. */
		lead = end.is_quoted ? "'" : end.at[-1] == ' ' ? LEAD LEAD : "";
		start = end;
	}
}

int command_count_lines(const char *command)
{
	struct screen trial = screen_new(&(struct report_options){ 0 });

	write_lines(&trial, command);
	g_string_free(trial.text, true);
	return trial.lines;
}

void command_write(struct screen *screen, const char *command)
{
	int count = command_count_lines(command);

	if (count < SCREEN_LINES && count <= screen_room(screen))
		write_lines(screen, command);
}

char *command_for_target(const struct recording *recording, const char *arguments)
{
	g_autofree char *target = shell_words_requote(recording->metadata.target_arguments);
	g_autofree char *whole = g_strjoin(" ", "sudo transect", arguments, target, NULL);

	if (target && screen_width(whole) <= COMMAND_COLUMNS_MAX)
		return g_steal_pointer(&whole);
	return g_strconcat("sudo transect ", arguments,
			   recording_was_launched(recording) ? " -- ..." : " ...", NULL);
}
