#include "runtime/ruby/templates.h"

#define TILT_PREFIX "__tilt_"
/* A 64-bit hash has fewer once in a billion times. */
#define HASH_DIGITS_MIN 10

/* Moves `end` back over digits, and returns how many there were. */
static size_t skip_digits_back(const char *start, const char **end)
{
	size_t count = 0;

	for (; *end > start && g_ascii_isdigit((*end)[-1]); count++)
		--*end;
	return count;
}

/*
 * The length of a template's method name without its numbers, or 0 for any other method. Action
 * View has "_PATH__HASH_ID", with underscores for all but lower-case letters; Tilt "__tilt_ID".
 */
static size_t stem_length(const char *method)
{
	const char *end = method + strlen(method);

	if (method[0] != '_' || !skip_digits_back(method, &end) || end[-1] != '_')
		return 0;
	if (g_str_has_prefix(method, TILT_PREFIX) && g_ascii_isdigit(method[strlen(TILT_PREFIX)]))
		return strlen(TILT_PREFIX) - 1;
	end--;
	if (skip_digits_back(method, &end) < HASH_DIGITS_MIN ||
	    method + strspn(method, "_abcdefghijklmnopqrstuvwxyz") != end || end[-1] != '_')
		return 0;
	while (end > method && end[-1] == '_')
		end--;
	return end - method;
}

/* "posts/index.html.erb", as an application refers to it. */
static const char *template_name(const char *file)
{
	const char *views = g_strrstr(file, "/views/"), *slash = strrchr(file, '/');

	if (views)
		return views + strlen("/views/");
	if (g_str_has_prefix(file, "views/"))
		return file + strlen("views/");
	return slash ? slash + 1 : file;
}

char *ruby_correct_frame(struct frame *frame)
{
	const char *name = frame->name, *space = strrchr(name, ' ');
	/* After "block in " there may be a class, which is anonymous or the engine's own. */
	const char *owner = space ? space + 1 : name, *mark = strrchr(owner, '#');
	const char *method = mark ? mark + 1 : owner;
	size_t stem = stem_length(method);

	if (!stem)
		return NULL;
	if (frame->file && *template_name(frame->file))
		return g_strdup_printf("%.*s%s", (int)(owner - name), name,
				       template_name(frame->file));
	return g_strdup_printf("%.*s%.*s", (int)(owner - name), name, (int)stem, method);
}
