/* Reads folded stacks, "outermost;...;innermost COUNT", from other tools or a saved terminal. */

#include "format/folded/austin.h"
#include "format/input/frame_parser.h"
#include "format/input/lines.h"
#include "format/input/readers.h"
#include "recording/losses.h"

#define THREAD_NAME_MAX_BYTES 15
#define ODD_ROOTS_RATIO 9
#define LINE_FORM "Each line of folded stacks is \"outermost;...;innermost COUNT\"."

struct reader {
	struct recording *recording;
	struct lines input;
	struct austin austin;
	GArray *lines; /* of struct folded_line */
	uint64_t total; /* with fractions rounded up */
	guint lines_with_two_counts;
	guint forms[COUNT_FORMS]; /* the number of counts seen in each form */
	GError *ambiguity; /* the error for the first COUNT_MAYBE_GROUPED, if any */
	GHashTable *frames[2]; /* field -> frame id; [0] before the "-" delimiter, [1] after */
	struct frame_parser *parser;
};

/* Returns true for a line that is not a stack: a comment, or a tool's messages on stderr. */
static bool parse_non_stack(struct reader *reader, const char *line)
{
	if (g_str_has_prefix(line, "WARNING: ") &&
	    strstr(line, " stack traces could not be displayed")) {
		losses_add(
			reader->recording, EVENTS_BCC_LOST,
			MIN(g_ascii_strtoull(line + strlen("WARNING: "), NULL, 10), G_MAXUINT32));
		return true;
	}
	if (g_str_has_prefix(line, "Sampling at ") && !g_ascii_isdigit(line[strlen(line) - 1])) {
		char *end;
		double hertz = g_ascii_strtod(line + strlen("Sampling at "), &end);

		if (hertz >= 1 && hertz <= 1e9 && g_str_has_prefix(end, " Hertz"))
			reader->recording->metadata.period_ns = (uint64_t)(1e9 / hertz);
		return true;
	}
	return !*line || g_str_has_prefix(line, "# ") || g_str_equal(line, "#") ||
	       g_str_has_prefix(line, "py-spy> ") ||
	       (g_str_has_prefix(line, "Tracing ") && !g_ascii_isdigit(line[strlen(line) - 1]));
}

static char *last_blank(char *text)
{
	char *space = strrchr(text, ' '), *tab = strrchr(text, '\t');

	return !tab || (space && space > tab) ? space : tab;
}

static bool is_count(const char *text)
{
	return counts_parse(text, &(struct folded_line){ 0 }) != COUNT_INVALID;
}

/* A loose check, to fail early. It allows for fields that are not frames: thread, delimiter. */
static bool is_too_deep(const char *stack)
{
	size_t fields = 1;

	for (; *stack; stack++)
		fields += *stack == ';';
	return fields > DEPTH_MAX_FRAMES + 3;
}

/* Sets the line's count from `count`, which is the end of `text`. */
static bool parse_count(struct reader *reader, const char *text, const char *count,
			struct folded_line *line, GError **error)
{
	enum count_form form = reader->austin.mode
				       ? austin_parse_count(&reader->austin, count, line)
				       : counts_parse(count, line);
	bool has_fraction = line->fraction > 0;

	if (form == COUNT_INVALID)
		return lines_refuse(&reader->input, text, "does not end in a count",
				    LINE_FORM " BCC's profile writes that with -f.", error);
	if (line->count > RECORDING_COUNT_MAX - reader->total ||
	    line->count + has_fraction > RECORDING_COUNT_MAX - reader->total)
		return lines_refuse(&reader->input, text, "takes the total above 2^53",
				    "Scale the counts down.", error);
	if (form == COUNT_MAYBE_GROUPED && !reader->ambiguity)
		lines_refuse(
			&reader->input, text, "has a count whose point may separate thousands",
			"Write thousands without a separator, or give every count a decimal point.",
			&reader->ambiguity);
	reader->forms[form]++;
	reader->total += line->count + has_fraction;
	return true;
}

static bool parse_line(struct reader *reader, char *text, GError **error)
{
	if (g_str_has_prefix(text, "^C"))
		text += strlen("^C");
	text += strspn(text, " \t");
	if (parse_non_stack(reader, text))
		return austin_parse_comment(&reader->austin, text, error);
	if (!reader->lines->len && !austin_detect(&reader->austin, text, error))
		return false;

	/* py-spy writes a sample without frames as just its count. */
	char *blank = last_blank(text), *count = blank ? blank + 1 : text;
	struct folded_line line = { blank ? text : count + strlen(count) };

	if (!parse_count(reader, text, count, &line, error))
		return false;
	if (is_too_deep(text))
		return depth_refuse(error);
	if (blank) {
		*blank = '\0';
		blank = last_blank(g_strchomp(text));
		reader->lines_with_two_counts += blank && is_count(blank + 1);
	}
	g_array_append_val(reader->lines, line);
	return true;
}

static bool parse_lines(struct reader *reader, GError **error)
{
	for (char *line; (line = lines_next(&reader->input));)
		if (!parse_line(reader, line, error))
			return false;
	if (!reader->lines->len)
		input_error(error, "it holds no stacks\n" LINE_FORM);
	else if (reader->lines->len > 1 && reader->lines_with_two_counts == reader->lines->len)
		input_error(error, "every line has two counts, as in a difference of two profiles\n"
				   "Give transect diff those two profiles.");
	/* "1.500" beside "12" may be 1500. Beside "0.25", or in every line, it is not. */
	else if (reader->ambiguity && reader->forms[COUNT_WHOLE] && !reader->forms[COUNT_DECIMAL])
		g_propagate_error(error, g_steal_pointer(&reader->ambiguity));
	else if (reader->austin.wanted && !reader->austin.mode)
		input_error(error,
			    "folded stacks have only one value\n"
			    "--value is for pprof files, and the output of perf script or Austin.");
	else
		return true;
	return false;
}

static uint32_t frame_for(struct reader *reader, const char *field, bool in_kernel)
{
	void *id;

	if (!g_hash_table_lookup_extended(reader->frames[in_kernel], field, NULL, &id)) {
		id = GUINT_TO_POINTER(
			frame_parser_add(reader->parser, reader->recording, field, in_kernel));
		g_hash_table_insert(reader->frames[in_kernel], g_strdup(field), id);
	}
	return GPOINTER_TO_UINT(id);
}

/* A thread's name is short, and is neither a script frame nor a well-known root function. */
static bool could_name_thread(const char *root)
{
	static const char *const roots[] = { "main",   "_start",	 "start_thread", "clone",
					     "clone3", "__clone",	 "__clone3",	 "root",
					     "all",    "runtime.goexit", "runtime.main", NULL };
	size_t length = strlen(root);

	/* transect writes some bytes of a name as four-character \xNN escapes. */
	for (const char *escape = root; (escape = strstr(escape, "\\x")) && length > 3; escape++)
		length -= 3;
	return length && length <= THREAD_NAME_MAX_BYTES && !g_strv_contains(roots, root) &&
	       !guess_is_script_frame(root) && root[0] != '<' && root[0] != '[';
}

/* Guesses whether first fields are thread names. Nearly all samples must agree, but not all. */
static bool roots_are_threads(const struct reader *reader)
{
	uint64_t counts[2] = { 0 };

	for (guint index = 0; index < reader->lines->len; index++) {
		const struct folded_line *line =
			&g_array_index(reader->lines, struct folded_line, index);
		g_autofree char *root = g_strndup(line->stack, strcspn(line->stack, ";"));
		const char *second = line->stack + strlen(root);

		/* Only a thread name can precede these frames, whatever it looks like. */
		if (g_str_has_prefix(second, ";_start;") ||
		    g_str_has_prefix(second, ";[truncated];"))
			return true;
		counts[could_name_thread(root)] += line->count;
	}

	bool threads = counts[true] > ODD_ROOTS_RATIO * counts[false];

	reader->recording->metadata.guess = threads ? GUESSED_THREADS : GUESSED_FRAMES;
	return threads;
}

static void add_line(struct reader *reader, const struct folded_line *line, bool has_thread)
{
	char *rest = line->stack;
	struct thread thread = { "" };

	if (!frame_parser_thread(reader->parser, &rest, &thread) && has_thread)
		thread.name = strsep(&rest, ";");

	struct sample sample = { .thread = recording_add_thread(reader->recording, &thread),
				 .count = line->count };
	bool in_kernel = false;

	for (const char *field; (field = strsep(&rest, ";"));) {
		in_kernel &= !g_str_has_prefix(field, "[woken by ");
		if (g_str_equal(field, "-") && rest && !in_kernel)
			in_kernel = reader->recording->metadata.view.delimited = true;
		else if (*field)
			sample.stack = recording_add_stack(reader->recording, sample.stack,
							   frame_for(reader, field, in_kernel));
	}
	if (sample.count)
		recording_add_sample(reader->recording, &sample);
}

static void add_lines(struct reader *reader, enum import_roots roots, const char *dialect)
{
	/* Austin marks its thread fields, so there is nothing to guess. */
	bool has_threads = roots == ROOTS_GUESSED && !reader->austin.mode
				   ? roots_are_threads(reader)
				   : roots == ROOTS_THREADS;

	reader->parser = frame_parser_new(dialect);
	for (guint index = 0; index < reader->lines->len; index++)
		add_line(reader, &g_array_index(reader->lines, struct folded_line, index),
			 has_threads);
	frame_parser_free(reader->parser);
}

bool folded_read(const char *text, size_t size, const struct import_options *options,
		 struct recording *recording, GError **error)
{
	g_autofree char *copy = g_strndup(text, size);
	g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct folded_line));
	g_autoptr(GHashTable) user = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) kernel = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct reader reader = {
		recording, { copy }, { options->value }, lines, .frames = { user, kernel }
	};
	const char *dialect = frame_parser_find_dialect(copy);
	bool parsed = parse_lines(&reader, error);

	g_clear_error(&reader.ambiguity);
	if (!parsed)
		return false;
	austin_set_metadata(&reader.austin, recording);
	if (!counts_round(lines, recording, options->batch, error))
		return false;
	if (reader.austin.mode)
		dialect = DIALECT_AUSTIN;
	add_lines(&reader, options->roots, dialect);
	return true;
}
