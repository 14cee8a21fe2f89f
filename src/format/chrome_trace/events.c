#include "format/chrome_trace/events.h"

#include <inttypes.h>

#include "format/chrome_trace/json.h"
#include "format/chrome_trace/nesting.h"
#include "format/output/json_text.h"
#include "recording/pair.h"
#include "recording/text/label.h"
#include "recording/text/thread_labels.h"

#define UNFINISHED_END ",\"args\":{\"unfinished\":true}}"

struct writer {
	const struct recording *recording;
	struct trace_json json;
	GHashTable *tracks; /* title -> track id */
	GHashTable *names; /* frame id -> its label as a JSON string */
	GHashTable *labels; /* see thread_labels_new() */
};

/* The name that people would see, if it is the program's. */
static const char *script_name_of(const struct writer *writer, int64_t pid, int64_t tid)
{
	void *id;

	if (!g_hash_table_lookup_extended(writer->labels, pair_key(pid, tid), NULL, &id))
		return NULL;

	const struct thread *thread = recording_thread(writer->recording, GPOINTER_TO_UINT(id));

	return thread_shown_name(thread) == thread->script_name ? thread->script_name : NULL;
}

/* Returns the track's id, naming the track on first use. `side` is NULL for the thread's own. */
static int64_t track_of(struct writer *writer, int64_t pid, int64_t tid, const char *side)
{
	char *title = g_strdup_printf("%" PRId64 "/%" PRId64 "%s%s", pid, tid, side ? ", " : "",
				      side ?: "");
	void *id;

	if (g_hash_table_lookup_extended(writer->tracks, title, NULL, &id)) {
		g_free(title);
		return GPOINTER_TO_INT(id);
	}

	int track =
		side ? TRACE_JSON_SIDE_TRACKS + (int)g_hash_table_size(writer->tracks) : (int)tid;
	const char *name = script_name_of(writer, pid, tid);
	g_autofree char *named = name ? g_strconcat(name, " ", title, NULL) : NULL;

	trace_json_name(&writer->json, pid, track, "thread_name", named ?: title);
	g_hash_table_insert(writer->tracks, title, GINT_TO_POINTER(track));
	return track;
}

/* Leaves the event's JSON object open, for the caller to finish. */
static void begin_slice(struct writer *writer, int64_t pid, int64_t track, int64_t start_ns,
			int64_t length_ns, const char *category, const char *quoted_name)
{
	trace_json_begin_slice(&writer->json, pid, track, start_ns, length_ns);
	fprintf(writer->json.file, ",\"cat\":\"%s\",\"name\":%s", category, quoted_name);
}

static void write_too_deep(struct writer *writer, int64_t pid, int64_t track, int64_t start_ns,
			   int64_t length_ns)
{
	begin_slice(writer, pid, track, start_ns, length_ns, "marker", TRACE_JSON_TOO_DEEP);
	fputc('}', writer->json.file);
}

static void write_call(struct writer *writer, const void *row, bool is_cut)
{
	const struct slice_row *slice = row;
	uint32_t frame = recording_stack(writer->recording, slice->stack)->frame;
	g_autofree char *fiber =
		slice->fiber ? g_strdup_printf("fiber %" PRId64, slice->fiber) : NULL;
	int64_t track = track_of(writer, slice->pid, slice->tid, fiber);
	char *name = g_hash_table_lookup(writer->names, GUINT_TO_POINTER(frame));

	if (is_cut) {
		write_too_deep(writer, slice->pid, track, slice->start_ns, slice->length_ns);
		return;
	}
	if (!name) {
		g_autoptr(GString) label = g_string_new(NULL);

		label_append(&(struct view){ 0 }, recording_frame(writer->recording, frame), "",
			     label);
		g_hash_table_insert(writer->names, GUINT_TO_POINTER(frame),
				    name = json_text_quote(label->str));
	}
	begin_slice(writer, slice->pid, track, slice->start_ns, slice->length_ns, "call", name);
	fputs(slice->unfinished ? UNFINISHED_END : "}", writer->json.file);
}

static void write_collection(struct writer *writer, const struct collection_row *row)
{
	g_autofree char *stack =
		label_stack(&(struct view){ VIEW_SCRIPT }, writer->recording, row->stack, "\n");
	g_autofree char *cause = json_text_quote(stack);

	begin_slice(writer, row->pid, track_of(writer, row->pid, row->tid, "collections"),
		    row->start_ns, row->pause_ns, "gc", "\"" FRAME_NAME_GC "\"");
	fprintf(writer->json.file, ",\"args\":{\"cause\":%s", cause);
	if (row->generation != TRACE_UNKNOWN)
		fprintf(writer->json.file, ",\"generation\":%" PRId64, row->generation);
	if (row->collected != TRACE_UNKNOWN)
		fprintf(writer->json.file, ",\"collected\":%" PRId64, row->collected);
	fputs("}}", writer->json.file);
}

static void write_import(struct writer *writer, const void *pointer, bool is_cut)
{
	const struct import_row *row = pointer;
	g_autofree char *name = json_text_quote(row->module);
	int64_t track = track_of(writer, row->pid, row->tid, "imports");

	if (is_cut) {
		write_too_deep(writer, row->pid, track, row->start_ns, row->total_ns);
		return;
	}
	begin_slice(writer, row->pid, track, row->start_ns, row->total_ns, "import", name);
	fputs(row->failed	? ",\"args\":{\"failed\":true}}"
	      : row->unfinished ? UNFINISHED_END
				: "}",
	      writer->json.file);
}

static void write_nested(struct writer *writer, GArray *slices,
			 void (*write)(struct writer *writer, const void *row, bool is_cut))
{
	nesting_limit(slices, TRACE_JSON_DEPTH_MAX);
	for (guint index = 0; index < slices->len; index++) {
		struct nested_slice *slice = &g_array_index(slices, struct nested_slice, index);

		if (!slice->is_dropped)
			write(writer, slice->row, slice->is_cut);
	}
}

static void write_calls(struct writer *writer, const GArray *rows)
{
	g_autoptr(GArray) slices = g_array_new(false, false, sizeof(struct nested_slice));

	/* Rows are in order of return. Reversed, a caller precedes a callee of the same start. */
	for (guint index = rows->len; index--;) {
		const struct slice_row *row = &g_array_index(rows, struct slice_row, index);
		struct nested_slice slice = {
			row, { row->pid, row->tid, row->fiber }, row->start_ns, row->length_ns
		};

		if (row->stack != STACK_EMPTY)
			g_array_append_val(slices, slice);
	}
	write_nested(writer, slices, write_call);
}

static void write_imports(struct writer *writer, const GArray *rows)
{
	g_autoptr(GArray) slices = g_array_new(false, false, sizeof(struct nested_slice));

	for (guint index = 0; index < rows->len; index++) {
		const struct import_row *row = &g_array_index(rows, struct import_row, index);
		struct nested_slice slice = {
			row, { row->pid, row->tid }, row->start_ns, row->total_ns
		};

		g_array_append_val(slices, slice);
	}
	write_nested(writer, slices, write_import);
}

void chrome_events_write(const struct recording *recording, FILE *file)
{
	g_autoptr(GHashTable) tracks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) labels = thread_labels_new(recording);
	struct writer writer = { recording, { file }, tracks, names, labels };
	const struct trace *trace = &recording->trace;

	write_calls(&writer, trace->tables[TABLE_SLICES]);
	for (guint index = 0; index < trace->tables[TABLE_COLLECTIONS]->len; index++)
		write_collection(&writer,
				 TRACE_ROW(trace, TABLE_COLLECTIONS, collection_row, index));
	write_imports(&writer, trace->tables[TABLE_IMPORTS]);
}
