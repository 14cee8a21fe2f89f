/*
 * The text of `perf script`. A sample is a header, "COMM PID/TID [CPU] TIME: PERIOD EVENT:", and
 * then an indented line for each frame, innermost first. Without call graphs, its one frame follows
 * on the header's line. -F can leave out any field.
 */
#include "format/input/lines.h"
#include "format/input/readers.h"
#include "format/perf_script/frames.h"
#include "recording/intern/keys.h"
#include "recording/losses.h"

#define SLICE_NS 50000000ULL
#define NS_PER_SECOND 1000000000ULL
#define SECONDS_MAX 9000000000ULL
#define HEAD_BYTES (1U << 20)
#define HEAD_LINES 8
#define EVENTS_LISTED_MAX 20
#define NO_TIME G_MAXUINT64
#define REMEDY "Give perf script no -F, or -F comm,pid,tid,time,period,event,ip,sym,dso."

/* A comm can contain spaces and digits, so it ends where the following fields match. */
#define COMM "^\\s*(?:(?<comm>\\S.{0,63}?)\\s+)??"
/* An id takes 5 to 7 columns after a space. Fewer are the comm's end, and 10 are a period. */
#define COMM_BEFORE_IDS                                                                            \
	"^\\s*(?:(?<comm>\\S.{0,63}?)(?<=\\S)(?! [ \\d]{0,3}\\d(?![\\d/])| [ "                     \
	"\\d]{9}\\d\\s)\\s+)??"
#define IDS "(?:(?<pid>-?\\d+)/)?(?<tid>-?\\d+)"
#define CPU "(?:\\[-?\\d+\\]\\s+)?(?:[KUHGgMESp]{1,3}\\s+)?"
#define TIME "(?<seconds>\\d+)\\.(?<decimals>\\d{1,9}):"
#define PERIOD "(?:\\s+(?<period>\\d+)(?=\\s+\\S+:(?:\\s|$)|$|\\s+[\\da-f]{6,}\\s))?"
/* Directly after the ids, only its 10 columns tell a period from the tid after "worker 2". */
#define WIDE_PERIOD "(?:(?=[ \\d]{10}\\d)\\s+(?<period>\\d+))?"
#define EVENT "\\s+(?<event>[A-Za-z]\\S*):"
#define REST "(?<rest>\\s.*)?$"
/* An address always takes 16 columns. */
#define OWN_FRAME "(?<rest>  [ \\da-f]{15}[\\da-f](?: .*)?)"

enum header_form {
	WITH_TIME,
	WITH_EVENT,
	WITH_IDS,
	/* These have no ids or time, so other text can look like them. */
	BARE_EVENT,
	BARE_COMM_AND_FRAME,
	BARE_COMM,
	HEADER_FORMS
};

static const char *const header_patterns[HEADER_FORMS] = {
	[WITH_TIME] = COMM "(?:" IDS "\\s+)?" CPU TIME PERIOD "(?:" EVENT ")?" REST,
	[WITH_EVENT] = COMM_BEFORE_IDS IDS "(?:\\s+\\[-?\\d+\\])?" WIDE_PERIOD EVENT REST,
	[WITH_IDS] = COMM_BEFORE_IDS IDS
	"(?:\\s+\\[-?\\d+\\])?(?<rest>\\s{2,}[\\da-f]{6,}\\s.*|\\s[\\da-f]{16}\\s.*)?$",
	[BARE_EVENT] = "^\\s*(?:(?<comm>\\S.{0,15}?)" WIDE_PERIOD
		       "\\s+)?\?(?<event>[A-Za-z]\\S*):" OWN_FRAME "?$",
	[BARE_COMM_AND_FRAME] = "^(?=.{15}\\S  ) *(?<comm>\\S.{0,15}?)" OWN_FRAME "$",
	[BARE_COMM] = "^(?<comm>\\S.{0,15})$",
};

struct perf_sample {
	uint64_t time_ns, period;
	const char *event; /* interned in the recording; empty if not given */
	struct thread thread; /* its name is interned too */
	guint first_frame, end_frame;
};

struct frame_text {
	const char *text;
	const char *source_line; /* may be NULL */
};

struct reader {
	struct recording *recording;
	const GPtrArray *headers;
	GArray *samples, *frames;
	bool has_full_headers; /* with ids or a time */
	bool in_sample; /* the frames that follow are the last sample's */
	bool has_own_frame; /* the header had a frame, which a call graph would repeat */
	bool in_side_band; /* indented lines continue a side-band record, not a sample */
};

struct event {
	const char *name;
	uint64_t samples, period;
	bool period_varies;
};

/* A new array of GRegex, by enum header_form. */
static GPtrArray *compile_headers(void)
{
	GPtrArray *headers = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);

	for (enum header_form form = 0; form < HEADER_FORMS; form++)
		g_ptr_array_add(headers, g_regex_new(header_patterns[form],
						     G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL));
	return headers;
}

/* Tries the forms up to `last`. Returns a match that the caller frees, or NULL. */
static GMatchInfo *match_header(const GPtrArray *headers, enum header_form last, const char *line)
{
	for (enum header_form form = 0; form <= last; form++) {
		GMatchInfo *match = NULL;

		if (g_regex_match(headers->pdata[form], line, 0, &match))
			return match;
		g_match_info_free(match);
	}
	return NULL;
}

/* NULL if the group did not match. */
static const char *group_start(const GMatchInfo *match, const char *group)
{
	int start = -1;

	g_match_info_fetch_named_pos(match, group, &start, NULL);
	return start < 0 ? NULL : g_match_info_get_string(match) + start;
}

static uint64_t number_in(const GMatchInfo *match, const char *group, uint64_t max)
{
	const char *text = group_start(match, group);

	return text && *text != '-' ? MIN(g_ascii_strtoull(text, NULL, 10), max) : 0;
}

static const char *string_in(struct reader *reader, const GMatchInfo *match, const char *group)
{
	g_autofree char *text = g_match_info_fetch_named(match, group);

	return recording_string(reader->recording, text ?: "");
}

static uint64_t time_in(const GMatchInfo *match)
{
	const char *decimals = group_start(match, "decimals");
	uint64_t time_ns = number_in(match, "seconds", SECONDS_MAX) * NS_PER_SECOND;

	if (!decimals)
		return NO_TIME;
	for (uint64_t unit_ns = NS_PER_SECOND / 10; g_ascii_isdigit(*decimals); unit_ns /= 10)
		time_ns += (*decimals++ - '0') * unit_ns;
	return time_ns;
}

static void add_frame(struct reader *reader, const char *text)
{
	g_array_append_vals(reader->frames, &(struct frame_text){ text }, 1);
	g_array_index(reader->samples, struct perf_sample, reader->samples->len - 1).end_frame =
		reader->frames->len;
}

static void begin_sample(struct reader *reader, struct perf_sample sample)
{
	sample.first_frame = sample.end_frame = reader->frames->len;
	g_array_append_val(reader->samples, sample);
	reader->in_sample = true;
	reader->has_own_frame = reader->in_side_band = false;
}

static void parse_header(struct reader *reader, const GMatchInfo *match)
{
	const char *rest = group_start(match, "rest");

	begin_sample(reader, (struct perf_sample){
				     .time_ns = time_in(match),
				     .period = number_in(match, "period", RECORDING_COUNT_MAX),
				     .event = string_in(reader, match, "event"),
				     .thread = { string_in(reader, match, "comm"),
						 (int32_t)number_in(match, "pid", G_MAXINT32),
						 (int32_t)number_in(match, "tid", G_MAXINT32) },
			     });
	reader->has_full_headers |= group_start(match, "tid") || group_start(match, "seconds");
	reader->has_own_frame = rest && perf_frames_has_address(rest);
	if (reader->has_own_frame)
		add_frame(reader, rest);
}

static void parse_frame(struct reader *reader, const char *line)
{
	const char *nothing = recording_string(reader->recording, "");

	/* With -F ip,sym a sample's header is an empty line. */
	if (!reader->in_sample)
		begin_sample(reader, (struct perf_sample){ NO_TIME, .event = nothing,
							   .thread = { nothing } });
	if (reader->has_own_frame)
		g_array_set_size(reader->frames, reader->frames->len - 1);
	reader->has_own_frame = false;
	add_frame(reader, line);
}

/* Skips a side-band record (--show-task-events and the like), but counts PERF_RECORD_LOST. */
static void parse_side_band(struct reader *reader, const char *record)
{
	static const char lost[] = "PERF_RECORD_LOST lost ";

	if (g_str_has_prefix(record, lost))
		losses_add(reader->recording, EVENTS_PERF_LOST,
			   MIN(g_ascii_strtoull(record + strlen(lost), NULL, 10), G_MAXUINT32));
	reader->in_sample = false;
	reader->in_side_band = true;
}

static bool is_comment(const char *line)
{
	return line[0] == '#' && (!line[1] || line[1] == ' ' || line[1] == '\t');
}

/* A frame is indented by a tab, and a source line by two spaces. */
static bool is_source_line(const struct reader *reader, const char *line)
{
	return reader->in_sample && reader->frames->len &&
	       g_array_index(reader->samples, struct perf_sample, reader->samples->len - 1)
			       .first_frame < reader->frames->len &&
	       g_str_has_prefix(line, "  ") && !g_ascii_isspace(line[2]);
}

/* A file's headers all have the same fields, and a blank line follows each call graph. */
static enum header_form loosest_form(const struct reader *reader)
{
	if (reader->has_full_headers || (reader->in_sample && !reader->has_own_frame))
		return WITH_IDS;
	return reader->in_sample ? BARE_COMM_AND_FRAME : BARE_COMM;
}

/* Returns false for a line that perf script would not print. */
static bool parse_line(struct reader *reader, const char *line)
{
	const char *record = strstr(line, "PERF_RECORD_");
	bool is_indented = g_ascii_isspace(*line);

	if (!*line || is_comment(line)) {
		reader->in_sample = reader->in_side_band = false;
		return true;
	}
	if (record && *line != '\t') {
		parse_side_band(reader, record);
		return true;
	}

	g_autoptr(GMatchInfo) match =
		*line == '\t' ? NULL : match_header(reader->headers, loosest_form(reader), line);

	if (match && (group_start(match, "comm") || !is_indented ||
		      !perf_frames_has_address(line) || group_start(match, "seconds")))
		parse_header(reader, match);
	else if (is_indented && perf_frames_has_address(line))
		parse_frame(reader, line);
	else if (is_source_line(reader, line))
		g_array_index(reader->frames, struct frame_text, reader->frames->len - 1)
			.source_line = line;
	else
		return is_indented && reader->in_side_band;
	return true;
}

/* "cpu-clock" for "cpu-clock:ppp", but all of "sched:sched_switch". The caller frees it. */
static char *without_modifiers(const char *event)
{
	const char *colon = strrchr(event, ':');
	bool has_modifiers = colon && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWebR")];

	return g_strndup(event, has_modifiers ? (size_t)(colon - event) : strlen(event));
}

/* A new array of struct event, in order of first appearance. */
static GArray *list_events(const GArray *samples)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
	GArray *events = g_array_new(false, false, sizeof(struct event));

	for (guint index = 0; index < samples->len; index++) {
		const struct perf_sample *sample =
			&g_array_index(samples, struct perf_sample, index);
		guint number = key_number(numbers, sample->event);

		if (number == events->len)
			g_array_append_vals(events,
					    &(struct event){ sample->event, 0, sample->period }, 1);

		struct event *event = &g_array_index(events, struct event, number);

		event->samples++;
		event->period_varies |= sample->period != event->period;
	}
	return events;
}

static bool is_clock(const char *event)
{
	return g_str_has_prefix(event, "cpu-clock") || g_str_has_prefix(event, "task-clock");
}

static bool measures_cpu(const char *event)
{
	return is_clock(event) || strstr(event, "cycles");
}

/* The `wanted` event; or else the most frequent, preferring those that measure CPU time. */
static const struct event *choose_event(const GArray *events, const char *wanted)
{
	const struct event *best = NULL;

	for (guint index = 0; index < events->len; index++) {
		const struct event *event = &g_array_index(events, struct event, index);
		g_autofree char *plain = without_modifiers(event->name);

		if (wanted && g_str_equal(wanted, event->name))
			return event;
		if (wanted && !g_str_equal(wanted, plain))
			continue;
		if (!best || measures_cpu(event->name) > measures_cpu(best->name) ||
		    (measures_cpu(event->name) == measures_cpu(best->name) &&
		     event->samples > best->samples))
			best = event;
	}
	return best;
}

/* "12 of page-faults, 3 of cycles:u". `except` may be NULL. The caller frees the text. */
static char *describe_events(const GArray *events, const struct event *except)
{
	GString *text = g_string_new(NULL);

	for (guint index = 0; index < MIN(events->len, EVENTS_LISTED_MAX); index++) {
		const struct event *event = &g_array_index(events, struct event, index);

		if (event != except)
			g_string_append_printf(text, "%s%" G_GUINT64_FORMAT " of %.80s",
					       text->len ? ", " : "", event->samples,
					       *event->name ? event->name : "an unnamed event");
	}
	return g_string_free(
		g_string_append(text, events->len > EVENTS_LISTED_MAX ? ", and more" : ""), false);
}

/* If all samples have one period, they are counted, not summed: sampling noise is then known. */
static void set_metadata(struct recording *recording, const GArray *events,
			 const struct event *event)
{
	struct metadata *metadata = &recording->metadata;
	g_autofree char *name = without_modifiers(event->name);
	g_autofree char *others = describe_events(events, event);
	g_autofree char *note = g_strdup_printf(
		"Samples of other events are left out: %s. --value chooses an event.", others);

	if (event->period_varies && is_clock(name)) {
		recording_set_unit(recording, UNIT_CPU_NS);
		metadata->period_ns = 1;
	} else if (is_clock(name)) {
		metadata->period_ns = event->period <= G_MAXUINT32 ? event->period : 0;
	} else if (*name) {
		metadata->event = recording_string(recording, name);
		recording_set_unit(recording, event->period_varies || event->period == 1
						      ? UNIT_EVENTS
						      : UNIT_SAMPLES);
	} else if (event->period_varies) {
		recording_set_unit(recording, UNIT_EVENTS);
	}
	if (*others)
		recording_add_note(recording, note);
}

/* Returns the time of the first sample. If any has none, the recording gets no times. */
static uint64_t measure_times(struct recording *recording, const GArray *samples)
{
	uint64_t first_ns = NO_TIME, last_ns = 0;

	for (guint index = 0; index < samples->len; index++) {
		first_ns = MIN(first_ns, g_array_index(samples, struct perf_sample, index).time_ns);
		last_ns = MAX(last_ns, g_array_index(samples, struct perf_sample, index).time_ns);
	}
	/* A longer span than this means that the samples come from unrelated captures. */
	if (last_ns != NO_TIME && (last_ns - first_ns) / SLICE_NS < G_MAXINT32) {
		recording->metadata.slice_ns = SLICE_NS;
		recording->metadata.duration_ns =
			last_ns - first_ns + MAX(recording->metadata.period_ns, 1);
	}
	return first_ns;
}

static uint32_t frame_for(struct recording *recording, GHashTable *cache,
			  const struct frame_text *frame)
{
	g_autofree char *both =
		frame->source_line ? g_strjoin("\n", frame->text, frame->source_line, NULL) : NULL;
	void *id;

	if (!g_hash_table_lookup_extended(cache, both ?: frame->text, NULL, &id)) {
		id = GUINT_TO_POINTER(perf_frames_add(recording, frame->text, frame->source_line));
		g_hash_table_insert(cache, g_strdup(both ?: frame->text), id);
	}
	return GPOINTER_TO_UINT(id);
}

static bool add_samples(struct reader *reader, const struct event *event, GError **error)
{
	struct recording *recording = reader->recording;
	g_autoptr(GHashTable) cache = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	uint64_t first_ns = measure_times(recording, reader->samples);

	for (guint index = 0; index < reader->samples->len; index++) {
		const struct perf_sample *from =
			&g_array_index(reader->samples, struct perf_sample, index);
		struct sample sample = { .count = event->period_varies ? from->period : 1 };

		if (from->event != event->name || !sample.count)
			continue;
		if (from->end_frame - from->first_frame > DEPTH_MAX_FRAMES)
			return depth_refuse(error);
		if (sample.count > RECORDING_COUNT_MAX - recording->reported)
			return input_error(
				error,
				"its periods add up to over 2^53\nGive perf script -F -period.");
		for (guint at = from->end_frame; at-- > from->first_frame;)
			sample.stack = recording_add_stack(
				recording, sample.stack,
				frame_for(recording, cache,
					  &g_array_index(reader->frames, struct frame_text, at)));
		if (recording->metadata.slice_ns)
			sample.time_ns = (from->time_ns - first_ns) / SLICE_NS * SLICE_NS;
		sample.thread = recording_add_thread(recording, &from->thread);
		recording_add_sample(recording, &sample);
	}
	return true;
}

bool perf_script_read(const char *text, size_t size, const struct import_options *options,
		      struct recording *recording, GError **error)
{
	g_autofree char *copy = g_strndup(text, size);
	g_autoptr(GPtrArray) headers = compile_headers();
	g_autoptr(GArray) samples = g_array_new(false, false, sizeof(struct perf_sample));
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct frame_text));
	struct reader reader = { recording, headers, samples, frames };
	struct lines lines = { copy };

	for (const char *line; (line = lines_next(&lines));)
		if (!parse_line(&reader, line))
			return lines_refuse(&lines, line,
					    "is neither a sample nor a frame of perf script",
					    REMEDY, error);

	g_autoptr(GArray) events = list_events(samples);
	const struct event *event = choose_event(events, options->value);
	g_autofree char *all = describe_events(events, NULL);

	if (!events->len)
		return input_error(
			error,
			"it is the output of perf script, but has no samples\nRecord for longer.");
	if (!event)
		return input_error(error, "it has no event called '%s'\nIts samples are %s.",
				   options->value, all);
	set_metadata(recording, events, event);
	return add_samples(&reader, event, error);
}

/* A line of folded stacks can resemble a header, but always ends in a blank and a number. */
static bool is_perf_line(const GPtrArray *headers, const char *line)
{
	if (g_regex_match_simple("(?:^|\\s)[-\\d.,eE+]+$", line, G_REGEX_RAW, 0))
		return false;
	if (g_ascii_isspace(*line) && perf_frames_has_address(line) &&
	    (*line == '\t' || g_str_has_suffix(line, ")")))
		return true;

	g_autoptr(GMatchInfo) match = match_header(headers, BARE_COMM_AND_FRAME, line);

	return match && (group_start(match, "seconds") || group_start(match, "rest") ||
			 (group_start(match, "event") && group_start(match, "tid")));
}

bool perf_script_matches(const char *text, size_t size)
{
	/* Whole lines only. */
	const char *end = size > HEAD_BYTES ? memrchr(text, '\n', HEAD_BYTES) : text + size;
	g_autofree char *head = g_strndup(text, end ? end - text : 0);
	struct lines lines = { head };
	g_autoptr(GPtrArray) headers = compile_headers();
	bool found = false;
	int tried = 0;

	for (const char *line; !found && tried < HEAD_LINES && (line = lines_next(&lines));) {
		if (!*line || is_comment(line))
			continue;
		found = is_perf_line(headers, line);
		tried++;
	}
	return found;
}
