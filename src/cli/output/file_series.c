#include "cli/output/file_series.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file/safe_path.h"
#include "cli/options/messages.h"

bool file_series_check(const char *pattern, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(pattern), *name = g_path_get_basename(pattern);

	return (!strchr(folder, '%') &&
		g_regex_match_simple("^([^%]|%%)*%[nt]([^%]|%[nt%])*$", name, G_REGEX_RAW, 0)) ||
	       usage_error(error,
			   "each period would replace %s\nPut %%n, a number, or %%t, the time, in "
			   "the file's own name; %%%% is a percent sign.",
			   pattern);
}

static char *expand(const char *pattern, const char *number, const char *time, bool as_regex)
{
	GString *text = g_string_new(NULL);

	for (const char *at = pattern; *at; at++) {
		if (*at == '%' && (*++at == 'n' || *at == 't'))
			g_string_append(text, *at == 'n' ? number : time);
		else
			g_string_append_printf(text, as_regex ? "\\x%02x" : "%c", (guchar)*at);
	}
	return g_string_free(text, false);
}

static char *name_at(const char *pattern, uint64_t number, uint64_t unix_ns)
{
	g_autoptr(GDateTime) moment =
		g_date_time_new_from_unix_utc((gint64)(unix_ns / NS_PER_SECOND));
	g_autofree char *time = g_date_time_format(moment, "%Y%m%dT%H%M%SZ"),
			*digits = g_strdup_printf("%06" PRIu64, number);

	return expand(pattern, digits, time, false);
}

char *file_series_name(const char *pattern, uint64_t number, uint64_t unix_ns)
{
	char *name = name_at(pattern, number, unix_ns);

	/* An earlier run may have written a file in the same second. */
	while (g_file_test(name, G_FILE_TEST_EXISTS)) {
		g_autofree char *taken = name;

		name = name_at(pattern, number, unix_ns += NS_PER_SECOND);
		if (g_str_equal(name, taken))
			break;
	}
	return name;
}

struct member {
	uint64_t number;
	char *path;
};

static void clear_member(void *member)
{
	g_free(((struct member *)member)->path);
}

static int compare_members(const void *one_pointer, const void *other_pointer)
{
	const struct member *one = one_pointer, *other = other_pointer;

	return ((one->number > other->number) - (one->number < other->number))
		       ?: strcmp(one->path, other->path);
}

/* The existing files that match the pattern, oldest first. */
static GArray *list_members(const char *pattern)
{
	g_autofree char *folder = g_path_get_dirname(pattern), *base = g_path_get_basename(pattern);
	g_autofree char *middle = expand(base, "(\\d{6,18})", "\\d{8}T\\d{6}Z", true),
			*whole = g_strconcat("^", middle, "$", NULL);
	g_autoptr(GRegex) regex = g_regex_new(whole, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
	g_autoptr(GDir) directory = g_dir_open(folder, 0, NULL);
	GArray *members = g_array_new(false, false, sizeof(struct member));

	g_array_set_clear_func(members, clear_member);
	for (const char *name; regex && directory && (name = g_dir_read_name(directory));) {
		g_autoptr(GMatchInfo) match = NULL;

		if (!g_regex_match(regex, name, 0, &match))
			continue;

		g_autofree char *digits = g_match_info_fetch(match, 1);

		g_array_append_vals(members,
				    &(struct member){ g_ascii_strtoull(digits ?: "", NULL, 10),
						      g_build_filename(folder, name, NULL) },
				    1);
	}
	g_array_sort(members, compare_members);
	return members;
}

uint64_t file_series_last_number(const char *pattern)
{
	g_autoptr(GArray) members = list_members(pattern);

	return members->len ? g_array_index(members, struct member, members->len - 1).number : 0;
}

void file_series_trim(const char *pattern, uint64_t keep, const char *newest,
		      const struct user *owner)
{
	g_auto(SafePath) resolved = SAFE_PATH_INIT;
	struct user_scope scope;

	if (!safe_path_find(&resolved, pattern, SAFE_PATH_FOLDER, owner) ||
	    !user_enter(resolved.user, &scope))
		return;

	g_autoptr(GArray) members = list_members(resolved.path);
	g_autofree char *name = g_path_get_basename(newest), *ending = g_strconcat("/", name, NULL);
	guint oldest = 0;

	/* Names that sort after `newest` date from before the clock was set back. */
	for (guint index = 0; index < members->len; index++)
		if (g_str_has_suffix(g_array_index(members, struct member, index).path, ending))
			oldest = index + 1;
	for (guint index = 0; index + keep < members->len; index++)
		unlink(g_array_index(members, struct member, (oldest + index) % members->len).path);
	user_leave(&scope);
}
