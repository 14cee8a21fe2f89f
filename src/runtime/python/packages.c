/* Which Python files are the standard library's or an installed package's, by their paths. */
#include "recording/frame/origin.h"
#include "runtime/python/python.h"

#define OPTIONS_MAX_BYTES 512

const char *python_library_path(const char *path)
{
	static const char *const roots[] = { "/lib/python3.", "/lib64/python3.", "/site-packages",
					     "/dist-packages", NULL };

	return runtime_path_below(path, roots);
}

/* Whether -c is among the interpreter's own options, and not a script's. */
static bool has_command_option(const char *command_line)
{
	g_autofree char *start = g_strndup(command_line, OPTIONS_MAX_BYTES);
	const char *interpreter = strstr(start, "python");
	g_auto(GStrv) words = g_strsplit(interpreter ?: "", " ", 0);

	for (char **word = *words ? words + 1 : words; *word && **word == '-'; word++) {
		if ((*word)[1] != '-' && (*word)[1] != 'X' && (*word)[1] != 'W' &&
		    g_str_has_suffix(*word, "c"))
			return true;
		word += word[1] && (g_str_equal(*word, "-X") || g_str_equal(*word, "-W"));
	}
	return false;
}

/* Libraries generate code under the name "<string>" too, as dataclasses does for __init__. */
static bool is_typed_by_user(const char *path, const char *function, const char *command_line)
{
	if (g_str_equal(path, "<string>"))
		return !g_str_has_prefix(function, "__create_fn__") &&
		       has_command_option(command_line);
	return g_str_has_prefix(path, "<stdin") || g_str_has_prefix(path, "<python-input-") ||
	       g_str_has_prefix(path, "<ipython-input-") || g_str_has_prefix(path, "<timed ") ||
	       g_str_has_prefix(path, "<magic-timeit");
}

char *python_package_of(const char *path, const char *function, const char *command_line)
{
	const char *module = python_library_path(path);

	if (g_str_has_prefix(path, "<frozen "))
		return g_strndup(path + strlen("<frozen "),
				 strcspn(path + strlen("<frozen "), ".>"));
	if (path[0] == '<' && function)
		return is_typed_by_user(path, function, command_line) ? NULL : g_strdup("");
	if (!module)
		return NULL;
	if (g_str_has_prefix(module, "lib-dynload/"))
		module += strlen("lib-dynload/");
	/* "_sqlite3" and "_pytest" are the private parts of sqlite3 and pytest. */
	return origin_first_word(module + (module[0] == '_' && module[1] != '_'));
}

enum frame_role python_role_of(const char *function)
{
	static const char *const wrappers[] = { "inner",	  "_inner",	"decorated",
						"decorator",	  "new_func",	"f",
						"manager_method", "public_api", NULL };
	const char *dot = strrchr(function, '.'), *last = dot ? dot + 1 : function;

	if (g_str_equal(function, "_find_and_load"))
		return FRAME_IMPORTS;
	/* Before 3.11, a name does not say that it is a closure's. */
	if (!dot)
		return g_str_equal(function, "wrapper") ? FRAME_WRAPS : FRAME_PLAIN;
	return strstr(function, "<locals>") &&
			       (strstr(last, "wrap") || g_strv_contains(wrappers, last))
		       ? FRAME_WRAPS
		       : FRAME_PLAIN;
}
