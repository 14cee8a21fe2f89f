#include "cli/options/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/procfs.h"
#include "cli/options/messages.h"
#include "cli/options/spelling.h"

/* getopt returns a letter as itself, and our long options as their index plus this. */
#define LONG_OPTION_BASE 256
#define POSITIONAL 1

struct bound_option {
	const struct option_spec *spec;
	void *field;
};

bool option_flag(const struct option_spec *spec, const char *text, void *field, GError **error)
{
	*(bool *)field = true;
	return true;
}

bool option_string(const struct option_spec *spec, const char *text, void *field, GError **error)
{
	*(const char **)field = text;
	return true;
}

bool option_strings(const struct option_spec *spec, const char *text, void *field, GError **error)
{
	GPtrArray **strings = field;

	if (!*strings)
		*strings = g_ptr_array_new();
	g_ptr_array_add(*strings, (char *)text);
	return true;
}

bool option_number(const struct option_spec *spec, const char *text, void *field, GError **error)
{
	return g_ascii_string_to_signed(text, 10, spec->min, spec->max, field, NULL) ||
	       usage_error(error,
			   "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
			   spec->name, spec->min, spec->max, text);
}

bool option_real(const struct option_spec *spec, const char *text, void *field, GError **error)
{
	char *end;
	double value = *(double *)field = g_ascii_strtod(text, &end);

	return (end != text && !*end && value >= (double)spec->min && value <= (double)spec->max) ||
	       usage_error(error, "--%s takes a number from %" PRId64 " to %" PRId64 ", not '%s'",
			   spec->name, spec->min, spec->max, text);
}

bool option_duration(const struct option_spec *spec, const char *text, void *field, GError **error)
{
	static const char *const units[] = { "ns", "us", "ms", "s", "m", "h" };
	char *end;
	double value = g_ascii_strtod(text, &end), scale = 1;
	/* Without a unit, "0.1" is taken as seconds, but "50" is ambiguous. */
	const char *unit = !*end && (strchr(text, '.') || value == 0) ? "s" : end;

	for (size_t index = 0; end != text && index < G_N_ELEMENTS(units);
	     scale *= index++ < 3 ? 1000 : 60) {
		if (!g_str_equal(unit, units[index]))
			continue;
		if (!(value * scale >= (double)spec->min && value * scale <= (double)spec->max))
			return usage_error(error, "--%s must be from %g to %g seconds, not %s",
					   spec->name, (double)spec->min / 1e9,
					   (double)spec->max / 1e9, text);
		*(int64_t *)field = (int64_t)(value * scale + 0.5);
		return true;
	}
	return usage_error(error,
			   "--%s takes a time with its unit, such as 500us, 50ms or 2s, not '%s'",
			   spec->name, text);
}

bool option_size(const struct option_spec *spec, const char *text, void *field, GError **error)
{
	static const char *const endings[] = { "", "B", "b", "iB", NULL };
	const char *letters = "KMG";
	char *end;
	double value = g_ascii_strtod(text, &end);
	const char *letter = *end ? strchr(letters, g_ascii_toupper(*end)) : NULL;

	value *= letter ? 1 << 10 * (letter - letters + 1) : 1;
	if (end == text || !g_strv_contains(endings, end + !!letter) ||
	    !(value >= (double)spec->min && value <= (double)spec->max))
		return usage_error(error,
				   "--%s takes a size from %" PRId64 " to %" PRId64
				   " bytes, such as 4096 or 512K, not '%s'",
				   spec->name, spec->min, spec->max, text);
	*(int64_t *)field = (int64_t)value;
	return true;
}

bool option_pattern(const struct option_spec *spec, const char *text, void *field, GError **error)
{
	g_autoptr(GRegex) earlier = g_steal_pointer((GRegex **)field);
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	g_autofree char *all = earlier ? g_strconcat(g_regex_get_pattern(earlier), "|", valid, NULL)
				       : g_strdup(valid);
	g_autoptr(GError) failure = NULL;

	*(GRegex **)field = g_regex_new(all, 0, 0, &failure);
	return !failure ||
	       usage_error(
		       error,
		       "--%s takes a regular expression: %s\nPut a \\ before any of ()[]{}*+?|.",
		       spec->name, failure->message);
}

bool option_ids(const struct option_spec *spec, const char *text, void *field, GError **error)
{
	GArray **ids = field;
	bool has_more = true;

	if (!*ids)
		*ids = g_array_new(false, false, sizeof(pid_t));
	/* pidof separates ids with spaces, and pgrep with newlines. */
	for (char *at = (char *)text; has_more; at += *at == ',') {
		gint64 value = g_ascii_strtoll(at, &at, 10);
		size_t spaces = strspn(at, " \t\r\n");

		if (value < 1 || value > G_MAXINT32 || (!spaces && *at && *at != ','))
			return usage_error(error,
					   "--%s takes positive numbers with commas or spaces "
					   "between, not '%s'",
					   spec->name, text);

		pid_t id = (pid_t)value;

		if (!procfs_list_has(*ids, id))
			g_array_append_val(*ids, id);
		at += spaces;
		has_more = *at;
	}
	return true;
}

bool options_exclude(bool one, const char *one_name, bool other, const char *other_name,
		     GError **error)
{
	return !one || !other ||
	       usage_error(error, "%s and %s conflict\nGive one or the other.", one_name,
			   other_name);
}

static bool is_listed(const struct command_line *line, const struct option_spec *spec)
{
	return spec->help && !(line->unlisted && g_strv_contains(line->unlisted, spec->name));
}

static void print_help(const struct command_line *line)
{
	fputs(line->introduction, stdout);
	for (size_t group = 0; group < line->group_count; group++) {
		if (line->groups[group].title)
			printf("\n%s:\n", line->groups[group].title);
		for (const struct option_spec *spec = line->groups[group].specs; spec->name;
		     spec++) {
			char letter[] = { '-', spec->letter, ',', '\0' };
			g_autofree char *usage =
				g_strdup_printf("%3s --%s %s", spec->letter ? letter : "",
						spec->name, spec->value ?: "");

			/* The man page generator in packaging/ splits these at two spaces. */
			if (is_listed(line, spec))
				printf("  %-26s  %s\n", usage, spec->help);
		}
	}
}

static void add_option(GArray *longs, GString *letters, const struct option_spec *spec)
{
	struct option entry = { spec->name, spec->value ? required_argument : no_argument, NULL,
				spec->letter ?: LONG_OPTION_BASE + (int)longs->len };

	g_array_append_val(longs, entry);
	if (spec->letter)
		g_string_append_printf(letters, "%c%s", spec->letter, spec->value ? ":" : "");
}

static const struct bound_option *find_option(const GArray *bound, int code)
{
	for (guint index = 0; index < bound->len; index++) {
		const struct bound_option *option =
			&g_array_index(bound, struct bound_option, index);

		if (code == (option->spec->letter ?: LONG_OPTION_BASE + (int)index))
			return option;
	}
	return NULL;
}

/* `typed` is the unknown option. Returns NULL if nothing is known of it. */
static char *guess_meaning(const struct command_line *line, const GArray *bound, const char *typed)
{
	g_autofree const char **names = g_new0(const char *, bound->len + 2);
	char *meaning = NULL;

	for (guint index = 0; index < bound->len; index++)
		names[index] = g_array_index(bound, struct bound_option, index).spec->name;
	names[bound->len] = "help";

	bool launches = g_strv_contains(names, "as-root");

	/* It may be an option of a command that lacks its "--". */
	for (guint index = 0; launches && !meaning && index < line->positionals->len; index++)
		meaning = spelling_of_separator(line->arguments, line->positionals->pdata[index]);
	return meaning ?: spelling_of_option(typed, names);
}

static bool reject(const struct command_line *line, int code, const GArray *bound,
		   const char *argument, GError **error)
{
	const struct bound_option *option = find_option(bound, optopt);
	char letter[] = { '-', (char)optopt, '\0' };

	if (option)
		return usage_error(error, "--%s %s\nSee 'transect %s --help'.", option->spec->name,
				   code == ':' ? "needs a value" : "takes no value", line->name);

	const char *typed = optopt ? letter : argument;
	g_autofree char *meaning = guess_meaning(line, bound, typed);

	if (meaning)
		return usage_error(error, "unknown or ambiguous option '%s'\n%s", typed, meaning);
	return usage_error(error,
			   "unknown or ambiguous option '%s'\n"
			   "See 'transect %s --help'. A command and its options go after '--'.",
			   typed, line->name);
}

bool options_parse(struct command_line *line, int count, char **arguments, GError **error)
{
	static const struct option_spec help = { .name = "help", .letter = 'h' };
	g_autoptr(GArray) bound = g_array_new(false, false, sizeof(struct bound_option));
	g_autoptr(GArray) longs = g_array_new(true, true, sizeof(struct option));
	/* "-" returns positionals in order; ":" reports a missing value as ':', not '?'. */
	g_autoptr(GString) letters = g_string_new("-:");

	for (size_t group = 0; group < line->group_count; group++) {
		for (const struct option_spec *spec = line->groups[group].specs; spec->name;
		     spec++) {
			struct bound_option option = { spec, (char *)line->groups[group].values +
								     spec->offset };

			g_array_append_val(bound, option);
			add_option(longs, letters, spec);
		}
	}
	add_option(longs, letters, &help);
	line->arguments = arguments;
	line->positionals = g_ptr_array_new();
	for (;;) {
		int before = optind;
		int code = getopt_long(count, arguments, letters->str, (void *)longs->data, NULL);
		const struct bound_option *option = find_option(bound, code);

		if (code == -1) {
			line->command = optind > before ? &arguments[optind] : NULL;
			return true;
		}
		if (code == help.letter) {
			print_help(line);
			line->help_shown = true;
			return true;
		}
		if (code == POSITIONAL)
			g_ptr_array_add(line->positionals, optarg);
		else if (!option)
			return reject(line, code, bound, arguments[optind - 1], error);
		else if (!option->spec->parse(option->spec, optarg, option->field, error))
			return false;
	}
}
