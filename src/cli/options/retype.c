#include "cli/options/retype.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_"

void retype_append(GString *line, const char *word)
{
	bool is_plain = *word && !word[strspn(word, PLAIN_CHARACTERS)];
	g_autofree char *quoted = is_plain ? NULL : g_shell_quote(word);

	g_string_append_printf(line, "%s%s", line->len ? " " : "", quoted ?: word);
}

char *retype_command(bool needs_root, const char *words, char *const *arguments, char *const *end)
{
	bool has_sudo = geteuid() == 0 ? g_getenv("SUDO_UID") != NULL : needs_root;
	GString *line = g_string_new(has_sudo ? "sudo" : NULL);

	retype_append(line, program_invocation_name);
	if (words)
		g_string_append_printf(line, " %s", words);
	for (; arguments && arguments != end && *arguments; arguments++)
		retype_append(line, *arguments);
	return g_string_free(line, false);
}
