#include "format/input/spellings.h"

#include <stdlib.h>
#include <string.h>

#include "format/input/readers.h"

static const struct {
	const char *pattern;
	enum frame_kind kind; /* FRAME_KINDS if it does not tell */
	enum dialect dialect;
} frame_forms[] = {
	/* Ours and py-spy's. Without a line, it must not be C++'s parameters. */
	{ "^(?<name>.+) \\((?<file>(?:[^()]|\\([^()]*\\))+?):(?<line>[1-9]\\d{0,8})\\)$",
	  FRAME_KINDS },
	{ "^(?<name>.+) \\((?<file>.+\\.(?:py|rb|erb|ru)|<.+>)\\)$", FRAME_KINDS },
	/* rbspy's. */
	{ "^(?<name>.+) - (?:\\(unknown\\)|unknown)(?::\\d+)?$", FRAME_RUBY, DIALECT_RBSPY },
	{ "^(?<name>.+?) - (?<file>/.+?|.+\\.e?r[bu]|<internal:.+>)(?::(?<line>\\d{1,9}))?$",
	  FRAME_RUBY, DIALECT_RBSPY },
	{ "^(?<name>.+?) - (?<file>.+\\.e?r[bu]|<internal:.+>)(?::(?<line>\\d{1,9}))?$",
	  FRAME_RUBY },
	{ "^(?<name>.+?) - (?<file>\\S.*):(?<line>\\d{1,9})$", FRAME_RUBY, DIALECT_RBSPY },
	/* Austin's. */
	{ "^native@[\\da-f]+:(?<name>.+):\\d+$", FRAME_NATIVE, DIALECT_AUSTIN },
	{ "^kernel:(?<name>\\w[\\w.]*):0$", FRAME_KERNEL, DIALECT_AUSTIN },
	{ "^(?<file>.+\\.py|<.+>):(?<name>[^:]+):(?<line>\\d{1,9})$", FRAME_PYTHON },
	{ "^(?<file>/[^:]+):(?<name>[^:]+):(?<line>\\d{1,9})$", FRAME_PYTHON, DIALECT_AUSTIN },
};

/* Austin's names for what we have markers for. */
static const char *const renamed[][2] = {
	{ ":GC:", FRAME_NAME_GC },
	{ ":INVALID:", "[Missed User Stack]" },
	{ "<unknown>", FRAME_NAME_UNKNOWN },
};

/* py-spy's, and Austin's. */
#define THREAD_FORM                                                                                \
	"^(?:process (?<pid>\\d+):\".*?\"|thread \\((?<tid>\\w+)\\)(?:: (?<name>[^;]*))?|"         \
	"P(?<pid>\\d+);T(?:(?<tid>\\d+)|[\\da-f]+)|P(?<pid>\\d+)(?=;T)|T\\d+:(?<tid>\\w+))(?=;|$)"

#define RBSPY_FRAME " \\[c function\\] - |<main> - | - [^;\\n]{1,4096}\\.rb:\\d+[; ]"

struct spellings {
	enum dialect dialect;
	GRegex *frames[G_N_ELEMENTS(frame_forms)];
	GRegex *thread;
};

bool spellings_show_rbspy(const char *text)
{
	return strstr(text, " - ") && g_regex_match_simple(RBSPY_FRAME, text, G_REGEX_RAW, 0);
}

struct spellings *spellings_new(enum dialect dialect)
{
	struct spellings *spellings = g_new(struct spellings, 1);

	spellings->dialect = dialect;
	for (size_t index = 0; index < G_N_ELEMENTS(frame_forms); index++)
		spellings->frames[index] =
			g_regex_new(frame_forms[index].pattern, G_REGEX_RAW, 0, NULL);
	spellings->thread = g_regex_new(THREAD_FORM, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
	return spellings;
}

void spellings_free(struct spellings *spellings)
{
	for (size_t index = 0; index < G_N_ELEMENTS(frame_forms); index++)
		g_regex_unref(spellings->frames[index]);
	g_regex_unref(spellings->thread);
	g_free(spellings);
}

static bool strip_ending(char *text, const char *ending)
{
	bool has = g_str_has_suffix(text, ending) && strlen(text) > strlen(ending);

	if (has)
		text[strlen(text) - strlen(ending)] = '\0';
	return has;
}

/* 0 if the group did not match, or is too large for an id. */
static int32_t number_in(const GMatchInfo *match, const char *group)
{
	g_autofree char *text = g_match_info_fetch_named(match, group);
	uint64_t number =
		text ? g_ascii_strtoull(text, NULL, g_str_has_prefix(text, "0x") ? 16 : 10) : 0;

	return number <= G_MAXINT32 ? (int32_t)number : 0;
}

uint32_t spellings_add_frame(const struct spellings *spellings, struct recording *recording,
			     const char *field, bool in_kernel)
{
	g_autofree char *label = g_strdup(field), *name = NULL, *file = NULL;
	bool annotated = strip_ending(label, "_[k]");
	enum frame_kind kind = FRAME_KINDS;
	struct frame frame = { 0 };

	recording->metadata.view.annotated |= annotated;
	strip_ending(label, "_[i]");
	for (size_t index = 0; index < G_N_ELEMENTS(frame_forms) && !name; index++) {
		g_autoptr(GMatchInfo) match = NULL;

		if (frame_forms[index].dialect && frame_forms[index].dialect != spellings->dialect)
			continue;
		if (g_regex_match(spellings->frames[index], label, 0, &match)) {
			name = g_match_info_fetch_named(match, "name");
			file = g_match_info_fetch_named(match, "file");
			frame.line = number_in(match, "line");
			kind = frame_forms[index].kind;
		}
	}
	frame.name = name ?: label;
	for (size_t index = 0; index < G_N_ELEMENTS(renamed); index++)
		if (spellings->dialect == DIALECT_AUSTIN && !file &&
		    g_str_equal(frame.name, renamed[index][0]))
			frame.name = renamed[index][1];
	frame.file = file;
	guess_frame_kind(&frame);
	if (annotated || (in_kernel && !(frame.flags & FRAME_WAKER)))
		frame.kind = FRAME_KERNEL;
	else if (kind != FRAME_KINDS)
		frame.kind = kind;
	return recording_add_frame(recording, &frame);
}

bool spellings_take_thread(const struct spellings *spellings, char **stack, struct thread *thread)
{
	for (bool found = false;; found = true) {
		g_autoptr(GMatchInfo) match = NULL;
		int start = -1, end;

		if (!*stack || !g_regex_match(spellings->thread, *stack, 0, &match))
			return found;
		thread->pid = number_in(match, "pid") ?: thread->pid;
		thread->tid = number_in(match, "tid") ?: thread->tid;
		g_match_info_fetch_named_pos(match, "name", &start, NULL);
		g_match_info_fetch_pos(match, 0, NULL, &end);
		if (start >= 0)
			thread->name = *stack + start;
		*stack += end;
		strsep(stack, ";");
	}
}
