/* Where a command's results go, and in what view: the options, their checks, and the writing. */
#pragma once

#include "cli/options/options.h"
#include "cli/output/output_file.h"
#include "format/formats.h"

#define OUTPUTS_INIT                                                                               \
	{                                                                                          \
		.depth = -1, .top = -1, .cancel_fd = -1                                            \
	}

struct outputs {
	/* From the command line. */
	GPtrArray *paths;
	const char *format_name;
	const char *frames_name;
	const char *sort_name;
	const char *grouping_name;
	GPtrArray *own_paths;
	GRegex *hide;
	bool folded;
	int64_t depth; /* -1 if not given */
	int64_t top;
	struct report_options report;

	/* Set by the command. */
	bool comparing;
	bool has_summary; /* the summary is its default on a terminal */
	bool irreplaceable; /* on a failed write, save to the temporary folder instead */
	const struct user *owner; /* of new files; may be NULL */
	int cancel_fd; /* a blocked write is abandoned when it is readable */

	const struct format *stdout_format; /* NULL if everything goes to files */
	unsigned int traits; /* of all the formats together */
	bool sort_names_table; /* --sort without --table */
	bool for_people; /* stdout is a terminal, and no option chose its format */
	GString *own_list;
	bool announced;
	GPtrArray *written; /* the paths written so far */
};

/* --own and --hide, for a table whose struct has its `struct outputs` at the offset `base`. */
#define OWN_OPTIONS(base)                                                                          \
	{ "own",                                                                                   \
	  0,                                                                                       \
	  "PATH",                                                                                  \
	  option_strings,                                                                          \
	  (base) + offsetof(struct outputs, own_paths),                                            \
	  "own code is this file or folder, and no other; repeatable" },                           \
	{                                                                                          \
		"hide", 0, "REGEX", option_pattern, (base) + offsetof(struct outputs, hide),       \
			"leave out such frames; their time goes to the caller"                     \
	}

/* Every command has `output_options`. `view_options` are for those that show one recording. */
extern const struct option_spec output_options[], view_options[], heap_view_options[];

/* Checks the options, and then that every path can be written. */
bool outputs_check(struct outputs *outputs, GError **error);

/*
 * These use the recorded view for the options that were not given: the first for --frames, --own
 * and --hide, and the second for all. --frames overrides all but --own. They borrow its strings.
 */
void outputs_inherit_frames(struct outputs *outputs, const struct view *recorded);
void outputs_inherit_view(struct outputs *outputs, const struct view *recorded);

/* Appends --own and --hide as they were given, quoted for a shell. */
void outputs_retype_own(const struct outputs *outputs, GString *line);

/* Prints the heading, or for people its brief form. That signals that capture has begun. */
void outputs_announce(struct outputs *outputs, const char *heading, const char *brief);

/* Replaces one regular file, which stays open in `kept`, and does nothing else. */
bool outputs_replace(const struct outputs *outputs, const char *path,
		     const struct recording *recording, struct output_kept *kept, GError **error);

/* These write each output not yet in `written`, print failures, and return true if none failed. */
bool outputs_write(struct outputs *outputs, const struct recording *recording);
bool outputs_write_comparison(struct outputs *outputs, const struct comparison *comparison);

void outputs_clear(struct outputs *outputs);
