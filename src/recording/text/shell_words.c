#include "recording/text/shell_words.h"

#include <stdbool.h>
#include <string.h>

#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_"

void shell_words_append(GString *line, const char *word)
{
	bool is_plain = *word && !word[strspn(word, PLAIN_CHARACTERS)];
	g_autofree char *quoted = is_plain ? NULL : g_shell_quote(word);

	g_string_append_printf(line, "%s%s", line->len ? " " : "", quoted ?: word);
}

char *shell_words_requote(const char *line)
{
	g_auto(GStrv) words = NULL;

	if (!line || strstr(line, "\\x") || strstr(line, "\\u") ||
	    !g_shell_parse_argv(line, NULL, &words, NULL))
		return NULL;

	GString *quoted = g_string_new(NULL);

	for (char **word = words; *word; word++)
		shell_words_append(quoted, *word);
	return g_string_free(quoted, false);
}
