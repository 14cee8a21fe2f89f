/*
 * Writes a Chrome trace. A thread's samples are laid end to end from the start of their time slice,
 * each as long as the CPU time that it represents, so durations add up as counts do.
 */
#include <inttypes.h>

#include "format/chrome_trace/events.h"
#include "format/chrome_trace/json.h"
#include "format/formats.h"
#include "format/output/describe.h"
#include "format/output/json_text.h"
#include "format/output/stable_text.h"
#include "format/output/tracks.h"

/* Each entry produces events for every frame that the previous entry lacks. */
#define ENTRIES_MAX 60000
#define UNKNOWN_PERIOD_NS 1000000
/* The first id of waker tracks, above those of a timeline's waits. */
#define WAKER_TRACKS (2 * TRACE_JSON_SIDE_TRACKS)
#define TOO_DEEP_TAIL ",\"cat\":\"marker\",\"name\":" TRACE_JSON_TOO_DEEP "}"

struct writer {
	struct trace_json json;
	const struct tree *tree;
	char **tails; /* by place: the closing members of its events ("cat" and "name") */
	GString *common; /* the "pid", "tid" and "ts" members of the current events */
	int pid, tid;
	uint32_t open; /* the innermost node whose slice has begun */
	bool is_cut; /* a TRACE_JSON_TOO_DEEP slice is open inside `open` */
	GArray *path;
	uint64_t now_ns;
};

/* There can be millions of events, so their repeated parts are formatted in advance. */
static void write_event(const struct writer *writer, bool begins, const char *tail)
{
	fputs(begins ? ",\n{\"ph\":\"B\"" : ",\n{\"ph\":\"E\"", writer->json.file);
	fputs(writer->common->str, writer->json.file);
	fputs(tail, writer->json.file);
}

static const char *tail_of(const struct writer *writer, uint32_t node)
{
	return writer->tails[tree_node(writer->tree, node)->place];
}

/* Ends and begins slices until the open ones are the stack of `node`. */
static void move_to(struct writer *writer, uint32_t node)
{
	const struct tree *tree = writer->tree;
	bool is_cut = tree_node(tree, node)->depth > TRACE_JSON_DEPTH_MAX;

	while (is_cut && tree_node(tree, node)->depth >= TRACE_JSON_DEPTH_MAX)
		node = tree_node(tree, node)->parent;
	if (node == writer->open && is_cut == writer->is_cut)
		return;
	g_string_printf(writer->common, ",\"pid\":%d,\"tid\":%d,\"ts\":%" PRIu64 ".%03d",
			writer->pid, writer->tid, writer->now_ns / 1000,
			(int)(writer->now_ns % 1000));
	if (writer->is_cut)
		write_event(writer, false, TOO_DEEP_TAIL);
	g_array_set_size(writer->path, 0);
	for (uint32_t at = node; at != writer->open;) {
		if (tree_node(tree, at)->depth > tree_node(tree, writer->open)->depth) {
			g_array_append_val(writer->path, at);
			at = tree_node(tree, at)->parent;
		} else {
			write_event(writer, false, tail_of(writer, writer->open));
			writer->open = tree_node(tree, writer->open)->parent;
		}
	}
	for (guint index = writer->path->len; index--;)
		write_event(writer, true,
			    tail_of(writer, g_array_index(writer->path, uint32_t, index)));
	if (is_cut)
		write_event(writer, true, TOO_DEEP_TAIL);
	writer->open = node;
	writer->is_cut = is_cut;
}

/*
 * Writes a waker as one slice on a side track, with its stack as an argument. If its frames were
 * slices below the waiter's, they would take the waiter's self time.
 */
static void write_waker(struct writer *writer, int track, uint32_t node, uint64_t length_ns)
{
	const struct tree *tree = writer->tree;
	uint32_t own = tree_own_node(tree, node);
	g_autoptr(GString) stack = g_string_new(NULL);

	for (; tree_node(tree, node)->parent != own; node = tree_node(tree, node)->parent)
		g_string_append_printf(stack, "%s%s", stack->len ? "\n" : "",
				       tree_place(tree, tree_node(tree, node)->place)->label);

	g_autofree char *quoted = json_text_quote(stack->str);

	trace_json_begin_slice(&writer->json, writer->pid, track, writer->now_ns, length_ns);
	fprintf(writer->json.file, ",\"args\":{\"waker_stack\":%s}%s", quoted,
		tail_of(writer, node));
}

static void write_track(struct writer *writer, const struct tracks *tracks,
			const struct recording *recording, guint first, guint end)
{
	uint32_t id = tracks_entry(tracks, first)->thread;
	const struct thread *thread = recording_thread(recording, id);
	g_autofree char *title = tracks_title(tracks, first);
	g_autofree char *waker_title = g_strconcat(title, ", wakers", NULL);
	uint64_t period_ns = recording->metadata.period_ns ?: UNKNOWN_PERIOD_NS;
	int waker_track = WAKER_TRACKS + (int)id;

	writer->pid = thread->pid;
	writer->tid = thread->tid ?: (int)id + 1;
	writer->now_ns = MAX(tracks_entry(tracks, first)->time_ns, recording->metadata.from_ns);
	trace_json_name(&writer->json, writer->pid, writer->tid, "thread_name", title);
	if (thread->pid && thread->tid == thread->pid)
		trace_json_name(&writer->json, writer->pid, writer->tid, "process_name",
				thread->name);
	if (tracks_have_wakers(tracks, first, end))
		trace_json_name(&writer->json, writer->pid, waker_track, "thread_name",
				waker_title);
	for (guint index = first; index < end; index++) {
		const struct sample *entry = tracks_entry(tracks, index);
		uint32_t own = tree_own_node(writer->tree, entry->stack);

		/* A busy thread's samples per time slice vary by one, which is not a gap. */
		if (entry->time_ns > writer->now_ns + 2 * period_ns) {
			move_to(writer, TREE_ROOT);
			writer->now_ns = entry->time_ns;
		}
		move_to(writer, own);
		if (own != entry->stack)
			write_waker(writer, waker_track, entry->stack, entry->count * period_ns);
		writer->now_ns += entry->count * period_ns;
	}
	move_to(writer, TREE_ROOT);
}

static void write_counters(const struct interval *row, struct trace_json *json)
{
	trace_json_begin_counter(json, row->pid, row->time_ns);
	fprintf(json->file, ",\"name\":\"percent\",\"args\":{\"cpu\":%.1f,\"io\":%.1f}}",
		describe_percent(row->running_ns, row->length_ns),
		describe_percent(row->io_ns, row->length_ns));
	trace_json_begin_counter(json, row->pid, row->time_ns);
	fprintf(json->file,
		",\"name\":\"memory\",\"args\":{\"rss\":%" PRIu64 ",\"data\":%" PRIu64
		",\"virtual\":%" PRIu64 "}}",
		row->rss_bytes, row->data_bytes, row->virtual_bytes);
	trace_json_begin_counter(json, row->pid, row->time_ns);
	fprintf(json->file,
		",\"name\":\"bytes\",\"args\":{\"read\":%" PRIu64 ",\"write\":%" PRIu64 "}}",
		row->read_bytes, row->write_bytes);
}

/* The stack as a JSON string, innermost frame first. `cache` owns the result. */
static const char *quote_stack(const struct view *view, const struct recording *recording,
			       uint32_t stack, GHashTable *cache)
{
	char *quoted = g_hash_table_lookup(cache, GUINT_TO_POINTER(stack));

	if (quoted)
		return quoted;

	g_autofree char *text = label_stack(view, recording, stack, "\n");

	quoted = json_text_quote(text);
	g_hash_table_insert(cache, GUINT_TO_POINTER(stack), quoted);
	return quoted;
}

/* A timeline has counters for each process, and a track of waits for each thread. */
static void write_timeline(const struct view *view, const struct recording *recording,
			   struct trace_json *json)
{
	g_autoptr(GHashTable) stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const struct timeline *timeline = &recording->timeline;

	for (guint index = 0; index < timeline->intervals->len; index++)
		write_counters(timeline_interval(timeline, index), json);
	for (guint index = 0; index < timeline->lifetimes->len; index++) {
		const struct thread_lifetime *lifetime = timeline_lifetime(timeline, index);
		g_autofree char *title = g_strdup_printf(
			"%s (%d/%d), waits of %s", thread_lifetime_shown_name(lifetime),
			lifetime->pid, lifetime->tid, lifetime->entry ?: "?");

		trace_json_name(json, lifetime->pid, TRACE_JSON_SIDE_TRACKS + index, "thread_name",
				title);
	}
	for (guint index = 0; index < timeline->waits->len; index++) {
		const struct thread_wait *wait = timeline_wait(timeline, index);
		g_autofree char *waker = json_text_quote(wait->waker);

		trace_json_begin_slice(json, timeline_lifetime(timeline, wait->lifetime)->pid,
				       TRACE_JSON_SIDE_TRACKS + wait->lifetime, wait->start_ns,
				       wait->end_ns - wait->start_ns);
		fprintf(json->file,
			",\"cat\":\"wait\",\"name\":\"%s\",\"args\":{\"stack\":%s,"
			"\"waker\":%s,\"waker_tid\":%d,\"waker_stack\":%s}}",
			activity_name(wait->activity),
			quote_stack(view, recording, wait->stack, stacks), waker, wait->waker_tid,
			quote_stack(view, recording, wait->waker_stack, stacks));
	}
}

static void write_head(const struct recording *recording, FILE *file)
{
	g_autofree char *title = json_text_quote(describe_title(recording));
	g_autofree char *totals = stable_text_totals(recording);
	g_autofree char *quoted_totals = json_text_quote(totals);
	g_autoptr(GPtrArray) caveats = stable_text_warnings(recording);

	fprintf(file,
		"{\"otherData\":{\"target\":%s,\"totals\":%s,\"period_ns\":%" PRIu64
		",\"min_slice_ns\":%" PRIu64 ",\"caveats\":[",
		title, quoted_totals, recording->metadata.period_ns ?: UNKNOWN_PERIOD_NS,
		recording->metadata.min_slice_ns);
	for (guint index = 0; index < caveats->len; index++) {
		g_autofree char *quoted = json_text_quote(caveats->pdata[index]);

		fprintf(file, "%s%s", index ? "," : "", quoted);
	}
	fputs("]},\n\"traceEvents\":[", file);
}

static void write_samples(const struct report_options *options, const struct recording *recording,
			  FILE *file)
{
	struct tracks tracks = tracks_new(&options->view, recording, ENTRIES_MAX);
	g_autoptr(GString) common = g_string_new(NULL);
	g_auto(GStrv) tails = g_new0(char *, tracks.tree->places->len + 1);
	g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
	struct writer writer = { { file }, tracks.tree, tails, common, .path = path };

	for (uint32_t id = 0; id < tracks.tree->places->len; id++) {
		const struct place *place = tree_place(tracks.tree, id);
		g_autofree char *name = json_text_quote(place->label);

		tails[id] = g_strdup_printf(
			",\"cat\":\"%s\",\"name\":%s}",
			tree_style(tracks.tree, tree_drawn_style_index(tracks.tree, place))->id,
			name);
	}
	for (guint first = 0, end; first < tracks.entries->len; first = end) {
		end = tracks_end_of(&tracks, first);
		write_track(&writer, &tracks, recording, first, end);
	}
	write_timeline(&options->view, recording, &writer.json);
	tracks_clear(&tracks);
}

static void write_trace(const struct report_options *options, const struct recording *recording,
			FILE *file)
{
	write_head(recording, file);
	if (recording_is(recording, RECORDING_TRACE))
		chrome_events_write(recording, file);
	else
		write_samples(options, recording, file);
	fputs("\n]}\n", file);
}

const struct format chrome_trace_format = { .name = "trace",
					    .ending = ".trace.json",
					    .write = write_trace,
					    .traits = FORMAT_TIMED | FORMAT_SLICES };
