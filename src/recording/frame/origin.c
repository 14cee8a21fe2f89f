#include "recording/frame/origin.h"

#include "recording/frame/linked.h"
#include "recording/frame/plain_name.h"
#include "recording/intern/string_pool.h"

/* The C library, the loader and allocators, which an interpreter calls for its own ends. */
static const char *const system_modules[] = {
	"libc.",      "libc-",	     "libm.",	    "libm-",	   "libpthread",
	"libdl",      "librt",	     "libgcc_s",    "ld-",	   "[vdso]",
	"linux-vdso", "libjemalloc", "libtcmalloc", "libmimalloc", NULL,
};

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
	while (*prefixes && !g_str_has_prefix(text, *prefixes))
		prefixes++;
	return *prefixes;
}

/* Whether the command begins with an interpreter in the same folder, as an environment's is. */
static bool is_beside_interpreter(const struct frame *frame, const char *command_line)
{
	const char *path = frame->path ?: frame->file;
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *interpreter =
		frame->language ? g_strconcat(folder, "/", frame->language->name, NULL) : NULL;

	return interpreter && g_str_has_prefix(command_line, interpreter) &&
	       !g_str_has_prefix(command_line, path);
}

/*
 * The top level of an installed command, such as venv/bin/gunicorn, which only calls its package.
 * Were it own code, every stack of a server would seem to be the work of that one line.
 */
static bool is_launcher(const struct frame *frame, const char *command_line)
{
	static const char *const environments[] = { "/usr/",  "/opt/",	  "env",	"conda",
						    "mamba",  "/.local/", "/.tox/",	"/gems/",
						    "bundle", "rubies",	  "/installs/", NULL };
	const char *path = frame->path ?: frame->file, *base = strrchr(path, '/');

	if (frame->name[0] != '<' || !base || strchr(base, '.') ||
	    base - path < (ptrdiff_t)strlen("/bin") ||
	    !g_str_has_prefix(base - strlen("/bin"), "/bin/"))
		return false;
	if (is_beside_interpreter(frame, command_line))
		return true;
	if (g_str_has_prefix(frame->file, "bin/"))
		return false;
	/* A script in ~/bin, or in a project's own bin, is the user's. */
	for (const char *const *mark = environments; *mark; mark++)
		if (strstr(path, *mark))
			return true;
	return false;
}

/* This build's description of the frame's language, or NULL. */
static const struct language *language_of(const struct frame *frame)
{
	return frame->language ? language_by_name(frame->language->name) : NULL;
}

static enum frame_origin classify_script(const struct origin_context *context,
					 const struct frame *frame, char **package)
{
	const struct language *language = language_of(frame);

	if (!frame->file)
		return ORIGIN_BUILTIN;
	if (is_launcher(frame, context->command_line))
		*package = g_path_get_basename(frame->file);
	else if (language && language->package_of)
		*package = language->package_of(frame->path ?: frame->file, frame->name,
						context->command_line);
	if (!*package)
		return ORIGIN_USER;
	return **package ? ORIGIN_LIBRARY : ORIGIN_BUILTIN;
}

/* The package of an extension module, or else the library's name without its version. */
static char *package_of_module(const struct frame *frame)
{
	for (const struct language *const *language = languages; frame->mapping && *language;
	     language++) {
		char *package = (*language)->package_of
					? (*language)->package_of(frame->mapping->path, NULL, "")
					: NULL;

		if (package)
			return package;
	}
	return origin_first_word(frame->module);
}

static enum frame_origin classify_in_program(const struct frame *frame, char **package)
{
	if (g_str_equal(frame->name, "_start") || g_str_has_suffix(frame->name, "@plt"))
		return ORIGIN_SYSTEM;
	*package = linked_package_of(frame);
	return *package ? ORIGIN_LIBRARY : ORIGIN_USER;
}

/* A program of the distribution's that the target runs, such as sh or git. */
static bool is_installed_helper(const struct origin_context *context, const struct frame *frame)
{
	static const char *const folders[] = { "/usr/bin/", "/usr/sbin/", "/usr/lib",
					       "/bin/",	    "/sbin/",	  NULL };
	const char *command = context->command_line;

	return frame->mapping && frame->module && has_any_prefix(frame->mapping->path, folders) &&
	       !g_strstr_len(command, (gssize)strcspn(command, " "), frame->module);
}

/* Format 1 and other tools' files do not say which file is the executable. */
static bool is_in_program(const struct origin_context *context, const struct frame *frame)
{
	if (frame->flags & FRAME_PROGRAM)
		return !is_installed_helper(context, frame);
	if (context->has_scripts || (frame->mapping && !context->is_imported))
		return false;
	return frame->module ? !strstr(frame->module, ".so") : frame->name[0] != '[';
}

static enum frame_origin classify_native(const struct origin_context *context,
					 const struct frame *frame, char **package)
{
	if (frame->flags & FRAME_INTERPRETER)
		return frame->builtin_name ? ORIGIN_BUILTIN : ORIGIN_INTERPRETER;
	if (frame->module ? has_any_prefix(frame->module, system_modules)
			  : g_str_equal(frame->name, FRAME_NAME_UNKNOWN)) {
		*package = frame->module ? origin_first_word(frame->module) : NULL;
		return ORIGIN_SYSTEM;
	}
	if (is_in_program(context, frame))
		return classify_in_program(frame, package);
	*package = frame->module ? package_of_module(frame) : NULL;
	return ORIGIN_LIBRARY;
}

static bool matches(const GRegex *pattern, const char *text)
{
	return text && g_regex_match(pattern, text, 0, NULL);
}

static bool is_programs_own(const struct frame *frame)
{
	g_autofree char *package = NULL;

	return classify_in_program(frame, &package) == ORIGIN_USER;
}

/* Whether `path` is one of `roots`, or lies below one. */
static bool is_below(const char *const *roots, const char *path)
{
	for (; path && *roots; roots++) {
		size_t length = strlen(*roots);

		if (g_str_has_prefix(path, *roots) &&
		    (!path[length] || path[length] == '/' || g_str_has_suffix(*roots, "/")))
			return true;
	}
	return false;
}

static bool is_named_own(const char *const *paths, const struct frame *frame)
{
	if (is_below(paths, frame->path) || is_below(paths, frame->file))
		return true;
	/* A program's standard library and start-up code do not become own with it. */
	return frame->kind == FRAME_NATIVE &&
	       (!(frame->flags & FRAME_PROGRAM) || is_programs_own(frame)) &&
	       (is_below(paths, frame->module) ||
		(frame->mapping && is_below(paths, frame->mapping->path)));
}

static bool label_matches(const GRegex *pattern, const char *name, const struct frame *frame)
{
	g_autoptr(GString) label = g_string_new(name);

	if (frame->file && frame->line)
		g_string_append_printf(label, " (%s:%u)", frame->file, frame->line);
	else if (frame->file)
		g_string_append_printf(label, " (%s)", frame->file);
	return matches(pattern, label->str) || (frame->file && matches(pattern, name));
}

bool origin_frame_matches(const GRegex *pattern, const struct frame *frame)
{
	return label_matches(pattern, frame->name, frame) ||
	       (frame->plain_name != frame->name &&
		label_matches(pattern, frame->plain_name, frame));
}

void origin_classify(const struct origin_context *context, struct frame *frame)
{
	g_autofree char *plain_name = plain_name_of(frame), *package = NULL;
	const struct language *language = language_of(frame);

	frame->plain_name =
		plain_name ? string_pool_add(context->strings, plain_name, false) : frame->name;
	if (frame_is_script(frame))
		frame->origin = classify_script(context, frame, &package);
	else if (frame->kind == FRAME_NATIVE)
		frame->origin = classify_native(context, frame, &package);
	else
		frame->origin = ORIGIN_NONE;
	frame->package =
		package && *package ? string_pool_add(context->strings, package, false) : NULL;
	frame->role = language && language->role_of && frame->origin != ORIGIN_USER
			      ? language->role_of(frame->name)
			      : FRAME_PLAIN;
	if (frame->flags & FRAME_PROGRAM && is_installed_helper(context, frame))
		frame->role = FRAME_OTHER_PROGRAM;
	frame->is_own = context->own_paths ? is_named_own(context->own_paths, frame)
					   : frame->origin == ORIGIN_USER;
	frame->is_hidden =
		!(frame->flags & FRAME_WAKER) &&
		(context->hidden ? origin_frame_matches(context->hidden, frame)
				 : context->keeps_hidden && frame->flags & FRAME_WAS_HIDDEN);
}
