#include "format/folded/austin.h"

#include "format/input/readers.h"

#define NS_PER_US 1000
#define IN(mode) (1U << (mode))

enum metric {
	WALL_TIME,
	CPU_TIME,
	RSS_INCREASE,
	RSS_DECREASE
};

/* A mode's default value is the first one here that lists the mode. */
static const struct austin_value {
	const char *name, *unit; /* see struct unit */
	enum metric metric;
	unsigned int modes;
} values[] = {
	{ "wall", "wall microseconds", WALL_TIME, IN(AUSTIN_WALL) | IN(AUSTIN_FULL) },
	{ "cpu", "cpu microseconds", CPU_TIME, IN(AUSTIN_CPU) | IN(AUSTIN_FULL) },
	{ "rss_increase", "rss_increase bytes", RSS_INCREASE, IN(AUSTIN_MEMORY) | IN(AUSTIN_FULL) },
	{ "rss_decrease", "rss_decrease bytes", RSS_DECREASE, IN(AUSTIN_MEMORY) | IN(AUSTIN_FULL) },
};

static const char *const mode_names[AUSTIN_MODES] = {
	[AUSTIN_WALL] = "wall",
	[AUSTIN_CPU] = "cpu",
	[AUSTIN_MEMORY] = "memory",
	[AUSTIN_FULL] = "full",
};

/* A new comma-separated list of the mode's values, without `except`, which may be NULL. */
static char *list_values(enum austin_mode mode, const struct austin_value *except)
{
	GString *list = g_string_new(NULL);

	for (size_t index = 0; index < G_N_ELEMENTS(values); index++)
		if (values[index].modes & IN(mode) && &values[index] != except)
			g_string_append_printf(list, "%s%s", list->len ? ", " : "",
					       values[index].name);
	return g_string_free(list, false);
}

static bool set_mode(struct austin *austin, enum austin_mode mode, GError **error)
{
	if (austin->mode && austin->mode != mode)
		return input_error(
			error,
			"it has Austin's output in two modes, %s and %s\nReport on each by itself.",
			mode_names[austin->mode], mode_names[mode]);
	austin->mode = mode;
	for (size_t index = 0; index < G_N_ELEMENTS(values); index++) {
		austin->value = &values[index];
		if (austin->value->modes & IN(mode) &&
		    (!austin->wanted || g_str_equal(austin->wanted, austin->value->name)))
			return true;
	}

	g_autofree char *list = list_values(mode, NULL);

	return input_error(error, "it has no values called '%s'\nAustin's %s mode has %s.",
			   austin->wanted, mode_names[mode], list);
}

/* What follows the prefix, or NULL. */
static const char *after(const char *line, const char *prefix)
{
	return g_str_has_prefix(line, prefix) ? line + strlen(prefix) : NULL;
}

bool austin_parse_comment(struct austin *austin, const char *line, GError **error)
{
	const char *name = after(line, "# mode: "), *duration = after(line, "# duration: ");

	austin->has_banner |= g_str_has_prefix(line, "# austin: ");
	if (duration)
		austin->duration_us =
			MIN(austin->duration_us +
				    MIN(g_ascii_strtoull(duration, NULL, 10), RECORDING_COUNT_MAX),
			    RECORDING_COUNT_MAX);
	if (!name || !austin->has_banner)
		return true;
	for (enum austin_mode mode = AUSTIN_WALL; mode < AUSTIN_MODES; mode++)
		if (g_str_equal(name, mode_names[mode]))
			return set_mode(austin, mode, error);
	return input_error(
		error,
		"Austin's mode '%.40s' is unknown\nRecord in its wall, cpu, memory or full mode.",
		name);
}

bool austin_detect(struct austin *austin, const char *line, GError **error)
{
	if (austin->mode || !g_regex_match_simple("^P\\d+;T[\\da-f:]+[; ]", line, G_REGEX_RAW, 0))
		return true;
	if (g_regex_match_simple(" \\d+,[01],-?\\d+$", line, G_REGEX_RAW, 0))
		return set_mode(austin, AUSTIN_FULL, error);
	austin->mode_is_assumed = true;
	for (size_t index = 0; austin->wanted && index < G_N_ELEMENTS(values); index++)
		if (g_str_equal(austin->wanted, values[index].name))
			return set_mode(austin, g_bit_nth_lsf(values[index].modes, -1), error);
	return set_mode(austin, AUSTIN_WALL, error);
}

/* Consumes an integer and the character after it. Fails unless that is `terminator`. */
static bool parse_number(const char **text, char terminator, int64_t *number)
{
	char *end;

	if (!g_ascii_isdigit((*text)[**text == '-']))
		return false;
	*number = MAX(g_ascii_strtoll(*text, &end, 10), -G_MAXINT64);
	*text = end + !!*end;
	return *end == terminator;
}

enum count_form austin_parse_count(const struct austin *austin, const char *text,
				   struct folded_line *line)
{
	int64_t time_us = 0, is_idle = 0, bytes = 0;
	bool valid;

	if (austin->mode == AUSTIN_FULL)
		valid = parse_number(&text, ',', &time_us) && parse_number(&text, ',', &is_idle) &&
			parse_number(&text, '\0', &bytes);
	else
		valid = parse_number(&text, '\0',
				     austin->mode == AUSTIN_MEMORY ? &bytes : &time_us);

	const int64_t amounts[] = { [WALL_TIME] = time_us,
				    [CPU_TIME] = is_idle ? 0 : time_us,
				    [RSS_INCREASE] = MAX(bytes, 0),
				    [RSS_DECREASE] = MAX(-bytes, 0) };

	line->count = amounts[austin->value->metric];
	return valid && time_us >= 0 ? COUNT_WHOLE : COUNT_INVALID;
}

void austin_set_metadata(const struct austin *austin, struct recording *recording)
{
	if (!austin->mode)
		return;

	g_autofree char *others = list_values(austin->mode, austin->value);
	g_autofree char *note =
		g_strdup_printf("The file also has values of %s: see --value.", others);

	recording_set_unit_by_name(recording, austin->value->unit);
	recording->metadata.period_ns = austin->value->metric <= CPU_TIME ? NS_PER_US : 0;
	recording->metadata.duration_ns = austin->duration_us * NS_PER_US;
	if (austin->wanted)
		return;
	if (austin->mode_is_assumed)
		recording_add_note(recording,
				   "Austin's \"# mode:\" line is missing, so its usual mode was "
				   "assumed. Otherwise give --value cpu or --value rss_increase.");
	else if (*others)
		recording_add_note(recording, note);
}
