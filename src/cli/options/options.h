/* Parses command lines from tables that also generate --help. Errors are G_OPTION_ERROR. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct option_spec;

/* Stores `text`, which is NULL for a flag, in `field`. */
typedef bool option_parser(const struct option_spec *spec, const char *text, void *field,
			   GError **error);

struct option_spec {
	const char *name; /* NULL ends a table */
	char letter; /* 0 for none */
	const char *value; /* its name in the help; NULL for a flag */
	option_parser *parse;
	size_t offset; /* of the field in the group's struct */
	const char *help; /* completion offers the values in "a, b or c" or "...: a, b or c" */
	int64_t min, max; /* for numbers and durations */
};

/* A table of options, and the struct that it fills. */
struct option_group {
	const char *title; /* NULL continues the previous group */
	const struct option_spec *specs;
	void *values;
};

option_parser option_flag; /* bool */
option_parser option_string; /* const char *, borrowed */
option_parser option_strings; /* GPtrArray * of borrowed strings, made on first use */
option_parser option_number; /* int64_t */
option_parser option_real; /* double */
option_parser option_duration; /* int64_t, in nanoseconds */
option_parser option_size; /* int64_t, in bytes: "4096", "512K", "2MiB" */
option_parser option_pattern; /* GRegex *; repeated options are joined with | */
option_parser option_ids; /* GArray * of pid_t from comma lists, made on first use */

struct command_line {
	const char *name; /* of the subcommand */
	const char *introduction; /* the help, up to the options */
	const struct option_group *groups;
	size_t group_count;
	/* Long options that the help leaves out, as of no use here, and a NULL. May be NULL. */
	const char *const *unlisted;

	/* Results, which point into the arguments. */
	char **arguments; /* all of them, from the subcommand on */
	GPtrArray *positionals; /* the caller frees the array */
	char **command; /* what follows "--", or NULL */
	bool help_shown;
};

/* `arguments` starts with the subcommand. */
bool options_parse(struct command_line *line, int count, char **arguments, GError **error);

/* Fails if both are given. */
bool options_exclude(bool one, const char *one_name, bool other, const char *other_name,
		     GError **error);
