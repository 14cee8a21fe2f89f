#include "runtime/python/templates.h"

#define BLOCK_PREFIX "block_"

static bool is_template(const char *file)
{
	static const char *const endings[] = { ".html", ".htm",	 ".xhtml", ".xml",   ".svg",
					       ".txt",	".md",	 ".j2",	   ".jinja", ".jinja2",
					       ".yml",	".yaml", ".json",  ".sql",   ".tex",
					       ".tmpl", ".tpl",	 NULL };
	const char *ending = strrchr(file, '.');

	return g_str_equal(file, "<template>") || (ending && g_strv_contains(endings, ending));
}

/* "shop/cart.html", as an application refers to it. */
static const char *template_name(const char *file)
{
	const char *folder = g_strrstr(file, "/templates/"), *slash = strrchr(file, '/');

	if (folder)
		return folder + strlen("/templates/");
	if (g_str_has_prefix(file, "templates/"))
		return file + strlen("templates/");
	return slash ? slash + 1 : file;
}

static char *rename_function(const char *function, const char *template)
{
	/* From 3.11 a nested function is qualified: "root.<locals>.macro". */
	const char *dot = strrchr(function, '.'), *bare = dot ? dot + 1 : function;

	if (g_str_equal(function, "root"))
		return g_strdup(template);
	if (g_str_equal(bare, "macro") || g_str_equal(bare, "loop"))
		return g_strdup_printf("%s in %s", bare, template);
	if (g_str_has_prefix(function, BLOCK_PREFIX) && !dot)
		return g_strdup_printf("block %s in %s", function + strlen(BLOCK_PREFIX), template);
	/* The filter of a for loop. */
	if (g_str_has_prefix(bare, "t_") && g_ascii_isdigit(bare[strlen("t_")]))
		return g_strdup_printf("loop in %s", template);
	return NULL;
}

char *python_correct_frame(struct frame *frame)
{
	char *name = frame->file && is_template(frame->file)
			     ? rename_function(frame->name, template_name(frame->file))
			     : NULL;

	/* The line is one of the generated Python, and would point at the wrong text in the file.
	 */
	if (name)
		frame->line = 0;
	return name;
}
