#include "recording/text/alert.h"

#define TEXT_MARK "Warning: "
#define COMMAND_MARK " Try: "

void alert_add(struct recording *recording, const char *text, const char *command)
{
	g_autoptr(GString) note = g_string_new(text);

	/* A name from the target must not be able to pass for a command that we suggest. */
	g_string_replace(note, COMMAND_MARK, " try: ", 0);
	g_string_prepend(note, TEXT_MARK);
	if (command)
		g_string_append_printf(note, COMMAND_MARK "%s", command);
	recording_add_note(recording, note->str);
}

bool alert_parse(const char *note, char **text, char **command)
{
	if (!g_str_has_prefix(note, TEXT_MARK))
		return false;

	const char *start = note + strlen(TEXT_MARK), *end = strstr(start, COMMAND_MARK);

	*text = end ? g_strndup(start, (size_t)(end - start)) : g_strdup(start);
	*command = end ? g_strdup(end + strlen(COMMAND_MARK)) : NULL;
	return true;
}
