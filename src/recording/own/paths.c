#include "recording/own/paths.h"

#include <stdlib.h>

#include "recording/text/shell_words.h"

void own_paths_add(GString *list, const char *path)
{
	g_autofree char *full = g_canonicalize_filename(path, NULL), *real = realpath(path, NULL);
	g_autofree char *shown = g_canonicalize_filename(path, "/");

	if (!g_path_is_absolute(path) && !g_str_has_prefix(path, "..") && shown[1])
		shell_words_append(list, shown + 1);
	shell_words_append(list, full);
	if (real && !g_str_equal(real, full))
		shell_words_append(list, real);
}
