#include "recording/own/paths.h"

#include <stdlib.h>

#include "recording/escape.h"

static void add_alternative(GString *pattern, const char *path)
{
	g_autoptr(GString) text = g_string_new(NULL);

	escape_append(text, path, "");
	while (text->len && text->str[text->len - 1] == '/')
		g_string_truncate(text, text->len - 1);

	g_autofree char *literal = g_regex_escape_string(text->str, -1);

	g_string_append_printf(pattern, "%s^%s(/|$)", pattern->len ? "|" : "", literal);
}

void own_paths_add(GString *pattern, const char *path)
{
	g_autofree char *full = g_canonicalize_filename(path, NULL), *real = realpath(path, NULL);

	add_alternative(pattern, full);
	if (real && !g_str_equal(real, full))
		add_alternative(pattern, real);
	if (!g_path_is_absolute(path))
		add_alternative(pattern, g_str_has_prefix(path, "./") && path[2] ? path + 2 : path);
}
