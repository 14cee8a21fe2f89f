#include "cli/options/retype.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

char *retype_command(bool needs_root, const char *words, char *const *arguments, char *const *end)
{
	bool has_sudo = geteuid() == 0 ? g_getenv("SUDO_UID") != NULL : needs_root;
	GString *line = g_string_new(has_sudo ? "sudo" : NULL);

	shell_words_append(line, program_invocation_name);
	if (words)
		g_string_append_printf(line, " %s", words);
	for (; arguments && arguments != end && *arguments; arguments++)
		shell_words_append(line, *arguments);
	return g_string_free(line, false);
}
