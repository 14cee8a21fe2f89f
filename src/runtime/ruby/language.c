/* How Ruby appears in recordings, and in the files of other profilers. */
#include "recording/text/loss_wording.h"
#include "recording/trace_losses.h"
#include "runtime/languages.h"
#include "runtime/ruby/ruby.h"
#include "runtime/ruby/templates.h"
#include "runtime/ruby/waits.h"

#define RBSPY_FRAME " \\[c function\\] - |<main> - | - [^;\\n]{1,4096}\\.rb:\\d+[; ]"

/* "Enumerable#sort_by", but not C++'s "{lambda()#1}". */
static bool is_ruby_method(const char *name)
{
	const char *mark = strchr(name, '#');

	return g_str_has_prefix(name, "block in ") || g_str_has_prefix(name, "block (") ||
	       g_str_equal(name, "<main>") || g_str_has_suffix(name, " [c function]") ||
	       (mark && g_ascii_isupper(name[0]) && !g_ascii_isdigit(mark[1]) &&
		!strchr(name, ' '));
}

static bool shows_rbspy(const char *folded)
{
	return strstr(folded, " - ") && g_regex_match_simple(RBSPY_FRAME, folded, G_REGEX_RAW, 0);
}

static const struct frame_pattern spellings[] = {
	/* Ours, without a line. */
	{ "^(?<name>.+) \\((?<file>.+\\.(?:rb|erb|ru))\\)$" },
	/* rbspy's. */
	{ "^(?<name>.+) - (?:\\(unknown\\)|unknown)(?::\\d+)?$", DIALECT_RBSPY },
	{ "^(?<name>.+?) - (?<file>/.+?|.+\\.e?r[bu]|<internal:.+>)(?::(?<line>\\d{1,9}))?$",
	  DIALECT_RBSPY },
	{ "^(?<name>.+?) - (?<file>.+\\.e?r[bu]|<internal:.+>)(?::(?<line>\\d{1,9}))?$" },
	{ "^(?<name>.+?) - (?<file>\\S.*):(?<line>\\d{1,9})$", DIALECT_RBSPY },
	{ 0 },
};

static const struct foreign_format foreign_formats[] = {
	{ "^rbspy\\d\\d\\n", "rbspy's raw data",
	  "Convert it: rbspy report -f collapsed -i FILE -o -" PIPE_TO_REPORT },
	{ "^\\x04\\x08\\{", "a dump of stackprof",
	  "Convert it: stackprof --stackcollapse FILE" PIPE_TO_REPORT, "samples" },
	{ 0 },
};

static const struct import_hints import_hints = {
	.file_suffixes = (const char *const[]){ ".rb", ".erb", ".ru", ".rake", NULL },
	.builtin_file_prefix = "<internal:",
	.is_own_name = is_ruby_method,
	.frame_marks = (const char *const[]){ ".rb", " - unknown", NULL },
	.spellings = spellings,
	.dialect = DIALECT_RBSPY,
	.shows_dialect = shows_rbspy,
	.foreign_formats = foreign_formats,
};

static const struct loss trace_losses[TRACE_LOSSES] = {
	[SHM_LOST_PARALLEL_OBJECTS] = { "ractor_objects", "processes whose objects are not counted "
							  "from their first Ractor on" },
	[SHM_LOST_PARALLEL_GC] = { "ractor_gc",
				   "processes whose collections are missing since they made a "
				   "Ractor",
				   "Ruby 3.3 and later miss none." },
	[SHM_LOST_DEEP_OBJECTS] = { "machine_stack_full",
				    "times that a Ruby machine stack was nearly full, so that new "
				    "objects were not counted until the next collection" },
	[TRACE_LOSS_NEVER_HOOKED] = { "ruby_never_hooked", "processes never hooked, because their "
							   "interpreter ran nothing "
							   "meanwhile, or ignores RUBYOPT" },
};

static const struct loss_wording loss_wordings[] = {
	{ "ractor_objects",
	  "# {process|processes} created a Ractor, after which objects are not counted.",
	  WEIGHT_MAJOR },
	{ "ractor_gc", "# {process|processes} created a Ractor, so later collections are missing.",
	  WEIGHT_MAJOR },
	{ "machine_stack_full",
	  "A thread's machine stack was nearly full {once|# times}, so new objects were not "
	  "counted "
	  "until the next collection.",
	  WEIGHT_MAJOR },
	{ "ruby_never_hooked",
	  "# {process was|processes were} not traced, because {it|they} ran no Ruby code during "
	  "the "
	  "capture, or ignored RUBYOPT.",
	  WEIGHT_MAJOR },
	{ 0 },
};

static const struct trace_note trace_notes[] = {
	{ NOTE_NO_FREES, "Ruby's own probes tell of no object's end, and not of strings, arrays, "
			 "hashes or numbers. --inject counts all." },
	{ 0 },
};

static const struct trace_texts trace_texts = {
	.runtime_prefix = "Ruby ",
	.losses = trace_losses,
	.wordings = loss_wordings,
	.notes = trace_notes,
};

const struct language ruby_language = {
	.name = "ruby",
	.title = "Ruby",
	.color = "#dc9396",
	.lock_name = "GVL",
	.import_hints = &import_hints,
	.trace_texts = &trace_texts,
	.wait_rules = &ruby_wait_rules,
	.package_of = ruby_package_of,
	.correct_frame = ruby_correct_frame,
	.role_of = ruby_role_of,
};
