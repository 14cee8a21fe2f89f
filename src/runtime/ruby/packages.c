/* Which Ruby files are the standard library's or a gem's, by their paths. */
#include "recording/frame/origin.h"
#include "runtime/ruby/ruby.h"

#define COMMIT_DIGITS 12

/* The dash before the version in a gem's folder, "rack-3.0.8/", or before Bundler's commit. */
static const char *find_version(const char *folder)
{
	const char *end = strchr(folder, '/');

	for (const char *dash = folder + 1; end && dash < end; dash++) {
		size_t digits = *dash == '-' ? strspn(dash + 1, "0123456789") : 0;

		if ((digits && dash[1 + digits] == '.') ||
		    (*dash == '-' && dash + 1 + COMMIT_DIGITS == end &&
		     strspn(dash + 1, "0123456789abcdef") == COMMIT_DIGITS))
			return dash;
	}
	return NULL;
}

/* Requires a version, since an application may have a folder called gems too. */
static const char *gem_path(const char *path)
{
	const char *gems = g_strrstr(path, "/gems/");

	return gems && find_version(gems + strlen("/gems/")) ? gems + strlen("/gems/") : NULL;
}

const char *ruby_library_path(const char *path)
{
	static const char *const roots[] = { "/lib/ruby/3.", "/lib/ruby/4.", "/vendor_ruby", NULL };

	return gem_path(path) ?: runtime_path_below(path, roots);
}

/* An imported file has only the path that was shown: "rack-3.0.8/lib/rack.rb". */
static bool is_shown_gem_path(const char *path)
{
	return path[0] != '/' && find_version(path) && g_str_has_prefix(strchr(path, '/'), "/lib/");
}

char *ruby_package_of(const char *path, const char *function, const char *command_line)
{
	static const char *const other_roots[] = { "-linux-gnu/ruby", "/lib64/ruby", "/share/ruby",
						   "/share/gems",     "/site_ruby",  NULL };
	const char *gem = gem_path(path) ?: (is_shown_gem_path(path) ? path : NULL);
	const char *file = ruby_library_path(path) ?: runtime_path_below(path, other_roots);

	if (g_str_has_suffix(path, ".gemspec") && strstr(path, "/specifications/"))
		return g_strdup("rubygems");
	if (gem)
		return g_strndup(gem, find_version(gem) - gem);
	if (!file)
		return g_str_has_prefix(path, "<internal:") || g_str_has_prefix(path, "(eval")
			       ? g_strdup("")
			       : NULL;
	/* Skips folders that are named for a version or a platform. */
	while (strchr(file, '/') &&
	       (g_ascii_isdigit(*file) || g_strstr_len(file, strchr(file, '/') - file, "-linux")))
		file = strchr(file, '/') + 1;
	return origin_first_word(file);
}

enum frame_role ruby_role_of(const char *function)
{
	static const char *const loaders[] = { "Kernel#require", "Kernel.require",
					       "Kernel#require_relative", NULL };

	return g_strv_contains(loaders, function) ? FRAME_IMPORTS : FRAME_PLAIN;
}
