#include "recording/text/alert.h"

#include "recording/text/shell_words.h"

#define COMMAND_MARK " Try: "

void alert_add(struct recording *recording, const char *text, const char *command)
{
	g_autoptr(GString) note = g_string_new(text);

	/* A name from the target must not be able to pass for a command that we suggest. */
	g_string_replace(note, COMMAND_MARK, " try: ", 0);
	g_string_prepend(note, NOTE_ALERT_MARK);
	if (command)
		g_string_append_printf(note, COMMAND_MARK "%s", command);
	recording_add_note_as_is(recording, note->str);
}

/* A recording is untrusted, so its command is shown only if it is one command, and ours. */
static char *checked_command(const char *given)
{
	g_autofree char *command = shell_words_requote(given);

	return command && g_regex_match_simple("^(sudo )?([^ ']*/)?transect[^ /]* ", command, 0, 0)
		       ? g_steal_pointer(&command)
		       : NULL;
}

bool alert_parse(const char *note, char **text, char **command)
{
	if (!g_str_has_prefix(note, NOTE_ALERT_MARK))
		return false;

	const char *start = note + strlen(NOTE_ALERT_MARK), *end = strstr(start, COMMAND_MARK);

	*text = end ? g_strndup(start, (size_t)(end - start)) : g_strdup(start);
	*command = end ? checked_command(end + strlen(COMMAND_MARK)) : NULL;
	return true;
}
