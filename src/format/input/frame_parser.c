#include "format/input/frame_parser.h"

#include "format/input/readers.h"

#define KIND_UNKNOWN FRAME_KINDS

/* These patterns are tried before those in the languages' import hints. */
static const struct {
	struct frame_pattern syntax;
	enum frame_kind kind;
} common_forms[] = {
	/* transect and py-spy. Without a line, "<file>" is required, to exclude C++ parameters. */
	{ { "^(?<name>.+) \\((?<file>(?:[^()]|\\([^()]*\\))+?):(?<line>[1-9]\\d{0,8})\\)$" },
	  KIND_UNKNOWN },
	{ { "^(?<name>.+) \\((?<file><.+>)\\)$" }, KIND_UNKNOWN },
	{ { "^native@[\\da-f]+:(?<name>.+):\\d+$", DIALECT_AUSTIN }, FRAME_NATIVE },
	{ { "^kernel:(?<name>\\w[\\w.]*):0$", DIALECT_AUSTIN }, FRAME_KERNEL },
};

/* Austin's names for transect's marker frames. */
static const char *const renamed[][2] = {
	{ ":GC:", FRAME_NAME_GC },
	{ ":INVALID:", "[Missed User Stack]" },
	{ "<unknown>", FRAME_NAME_UNKNOWN },
};

/* The process and thread fields of py-spy and Austin. */
#define THREAD_FORM                                                                                \
	"^(?:process (?<pid>\\d+):\".*?\"|thread \\((?<tid>\\w+)\\)(?:: (?<name>[^;]*))?|"         \
	"P(?<pid>\\d+);T(?:(?<tid>\\d+)|[\\da-f]+)|P(?<pid>\\d+)(?=;T)|T\\d+:(?<tid>\\w+))(?=;|$)"

/* A compiled pattern, and the kind and language of the frames that it matches. */
struct form {
	GRegex *regex;
	enum frame_kind kind;
	const struct language *language;
};

struct frame_parser {
	const char *dialect;
	GArray *forms; /* those that apply in the dialect */
	GRegex *thread;
};

const char *frame_parser_find_dialect(const char *text)
{
	for (size_t index = 0; languages[index]; index++) {
		const struct import_hints *hints = languages[index]->import_hints;

		if (hints->shows_dialect && hints->shows_dialect(text))
			return hints->dialect;
	}
	return NULL;
}

static void add_form(struct frame_parser *parser, const struct frame_pattern *syntax,
		     enum frame_kind kind, const struct language *language)
{
	if (syntax->dialect && g_strcmp0(syntax->dialect, parser->dialect) != 0)
		return;

	struct form form = { g_regex_new(syntax->pattern, G_REGEX_RAW, 0, NULL), kind, language };

	g_array_append_val(parser->forms, form);
}

struct frame_parser *frame_parser_new(const char *dialect)
{
	struct frame_parser *parser = g_new(struct frame_parser, 1);

	parser->dialect = dialect;
	parser->forms = g_array_new(false, false, sizeof(struct form));
	for (size_t index = 0; index < G_N_ELEMENTS(common_forms); index++)
		add_form(parser, &common_forms[index].syntax, common_forms[index].kind, NULL);
	for (size_t index = 0; languages[index]; index++)
		for (const struct frame_pattern *syntax = languages[index]->import_hints->spellings;
		     syntax && syntax->pattern; syntax++)
			add_form(parser, syntax, FRAME_SCRIPT, languages[index]);
	parser->thread = g_regex_new(THREAD_FORM, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
	return parser;
}

void frame_parser_free(struct frame_parser *parser)
{
	for (guint index = 0; index < parser->forms->len; index++)
		g_regex_unref(g_array_index(parser->forms, struct form, index).regex);
	g_array_unref(parser->forms);
	g_regex_unref(parser->thread);
	g_free(parser);
}

static bool strip_suffix(char *text, const char *ending)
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

uint32_t frame_parser_add(const struct frame_parser *parser, struct recording *recording,
			  const char *field, bool in_kernel)
{
	g_autofree char *label = g_strdup(field), *name = NULL, *file = NULL;
	bool annotated = strip_suffix(label, "_[k]");
	const struct form *matched = NULL;
	struct frame frame = { 0 };

	recording->metadata.view.annotated |= annotated;
	strip_suffix(label, "_[i]");
	for (guint index = 0; index < parser->forms->len && !matched; index++) {
		const struct form *form = &g_array_index(parser->forms, struct form, index);
		g_autoptr(GMatchInfo) match = NULL;

		if (g_regex_match(form->regex, label, 0, &match)) {
			name = g_match_info_fetch_named(match, "name");
			file = g_match_info_fetch_named(match, "file");
			frame.line = number_in(match, "line");
			matched = form;
		}
	}
	frame.name = name ?: label;
	for (size_t index = 0; index < G_N_ELEMENTS(renamed); index++)
		if (!g_strcmp0(parser->dialect, DIALECT_AUSTIN) && !file &&
		    g_str_equal(frame.name, renamed[index][0]))
			frame.name = renamed[index][1];
	frame.file = file;
	guess_frame_kind(&frame);
	if (annotated || (in_kernel && !(frame.flags & FRAME_WAKER))) {
		frame.kind = FRAME_KERNEL;
	} else if (matched && matched->kind != KIND_UNKNOWN) {
		frame.kind = matched->kind;
		frame.language = matched->language;
	}
	return recording_add_frame(recording, &frame);
}

bool frame_parser_thread(const struct frame_parser *parser, char **stack, struct thread *thread)
{
	for (bool found = false;; found = true) {
		g_autoptr(GMatchInfo) match = NULL;
		int start = -1, end;

		if (!*stack || !g_regex_match(parser->thread, *stack, 0, &match))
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
