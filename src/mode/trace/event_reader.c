/* The part of the counters reader that reads single events from the shim's rings. */
#include "mode/trace/counters_reader.h"
#include "recording/trace_losses.h"

#define IMPORT_DEPTH_MAX 4096
/* Beside enum import_result. */
#define IMPORT_UNFINISHED (-1)
#define NAMELESS_IMPORT "[unfinished]"
#define FAILED_IMPORT "[failed]"
/* Steps that may wait to be printed. Then the ring fills, and the shim counts what it drops. */
#define STEPS_WAITING_MAX 32768

struct open_import {
	uint64_t start_ns, inner_ns;
	uint32_t frame; /* COUNTERS_READER_NONE until it has a name */
	GArray *inner; /* of struct import_row, each before the imports that it caused */
};

static struct trace *trace_of(const struct counters_reader *reader)
{
	return &reader->trace_context->recording->trace;
}

static bool has_room(struct counters_reader *reader, enum trace_table table, guint limit)
{
	bool has = trace_of(reader)->tables[table]->len < limit;

	trace_losses_add(reader->trace_context->recording, TRACE_LOSS_EVENTS_NOT_KEPT, !has);
	return has;
}

void counters_reader_add_collection(struct counters_reader *reader,
				    const struct collection_row *row)
{
	struct recording *recording = reader->trace_context->recording;
	struct trace *trace = trace_of(reader);
	guint index = reader->last_collection - 1;
	uint32_t marker = recording_add_frame(
		recording, &(struct frame){ FRAME_NAME_GC, .kind = FRAME_MARKER });
	int64_t before_ns = 0;

	if (reader->last_collection &&
	    TRACE_ROW(trace, TABLE_COLLECTIONS, collection_row, index)->start_ns == row->start_ns) {
		before_ns = TRACE_ROW(trace, TABLE_COLLECTIONS, collection_row, index)->pause_ns;
		*TRACE_ROW(trace, TABLE_COLLECTIONS, collection_row, index) = *row;
		trace_mark_dirty_from(trace, TABLE_COLLECTIONS, index);
	} else if (has_room(reader, TABLE_COLLECTIONS, TRACE_COLLECTIONS_MAX)) {
		reader->last_collection =
			g_array_append_vals(trace->tables[TABLE_COLLECTIONS], row, 1)->len;
	}
	counters_reader_add_sample(reader, TRACE_GC, (pid_t)row->tid, NULL,
				   recording_add_stack(recording, row->stack, marker),
				   row->start_ns, MAX(row->pause_ns - before_ns, 0));
}

static void clear_import(void *import)
{
	g_array_unref(((struct open_import *)import)->inner);
}

static GArray *open_imports(struct counters_reader *reader, pid_t tid)
{
	GArray *open = g_hash_table_lookup(reader->imports, GINT_TO_POINTER(tid));

	if (!open) {
		open = g_array_new(false, false, sizeof(struct open_import));
		g_array_set_clear_func(open, clear_import);
		g_hash_table_insert(reader->imports, GINT_TO_POINTER(tid), open);
	}
	return open;
}

/* A tree is recorded once it is complete: an interpreter may name a file only after loading it. */
static void add_import_tree(struct counters_reader *reader, const GArray *rows)
{
	struct recording *recording = reader->trace_context->recording;
	g_autofree uint32_t *stacks = g_new0(uint32_t, IMPORT_DEPTH_MAX + 2);
	const struct language *language = counters_reader_language(reader);

	for (guint index = 0;
	     index < rows->len && has_room(reader, TABLE_IMPORTS, TRACE_IMPORTS_MAX); index++) {
		const struct import_row *row = &g_array_index(rows, struct import_row, index);

		stacks[row->depth + 1] = recording_add_stack(
			recording, stacks[row->depth],
			recording_add_frame(recording,
					    &(struct frame){ row->module, .language = language,
							     .kind = FRAME_SCRIPT }));
		g_array_append_vals(recording->trace.tables[TABLE_IMPORTS], row, 1);
		counters_reader_add_sample(reader, TRACE_IMPORTS, (pid_t)row->tid, NULL,
					   stacks[row->depth + 1], row->start_ns, row->self_ns);
	}
}

static void end_import(struct counters_reader *reader, pid_t tid, uint32_t frame, int64_t result,
		       uint64_t end_ns)
{
	struct recording *recording = reader->trace_context->recording;
	GArray *open = open_imports(reader, tid);

	if (!open->len)
		return;

	struct open_import *import = &g_array_index(open, struct open_import, open->len - 1);
	uint64_t total_ns = end_ns - MIN(end_ns, import->start_ns);

	frame = frame == COUNTERS_READER_NONE ? import->frame : frame;

	struct import_row row = { frame != COUNTERS_READER_NONE
					  ? recording_frame(recording, frame)->name
					  : recording_string(recording, result == IMPORT_FAILED
										? FAILED_IMPORT
										: NAMELESS_IMPORT),
				  reader->pid,
				  tid,
				  (int64_t)import->start_ns,
				  (int64_t)total_ns,
				  (int64_t)(total_ns - MIN(total_ns, import->inner_ns)),
				  open->len - 1,
				  result == IMPORT_FAILED,
				  result == IMPORT_UNFINISHED };

	/* A package loader may try each name, and fail, before it looks among its packages. */
	if ((result != IMPORT_ALREADY_LOADED &&
	     (result != IMPORT_FAILED || frame != COUNTERS_READER_NONE)) ||
	    import->inner->len) {
		g_array_prepend_val(import->inner, row);
		if (open->len > 1) {
			import[-1].inner_ns += total_ns;
			g_array_append_vals(
				import[-1].inner, import->inner->data,
				import[-1].inner->len < TRACE_IMPORTS_MAX ? import->inner->len : 0);
		} else {
			add_import_tree(reader, import->inner);
		}
	}
	g_array_set_size(open, open->len - 1);
}

void counters_reader_end_imports(struct counters_reader *reader, uint64_t now_ns)
{
	g_autoptr(GList) tids = g_hash_table_get_keys(reader->imports);

	for (const GList *tid = tids; tid; tid = tid->next)
		while (open_imports(reader, GPOINTER_TO_INT(tid->data))->len)
			end_import(reader, GPOINTER_TO_INT(tid->data), COUNTERS_READER_NONE,
				   IMPORT_UNFINISHED, now_ns);
}

static int64_t or_unknown(int64_t number)
{
	return number < 0 || number > (int64_t)RECORDING_COUNT_MAX ? TRACE_UNKNOWN : number;
}

/* Returns false if the event is invalid. */
static bool take_import(struct counters_reader *reader, const struct shm_event *event, pid_t tid)
{
	uint32_t frame =
		event->id ? counters_reader_frame(reader, event->id) : COUNTERS_READER_NONE;
	GArray *open = open_imports(reader, tid);

	if (event->type == EVENT_IMPORT_END)
		end_import(reader, tid, frame, event->value, event->start_ns);
	else if (open->len < IMPORT_DEPTH_MAX)
		g_array_append_vals(open,
				    &(struct open_import){
					    event->start_ns, 0, frame,
					    g_array_new(false, false, sizeof(struct import_row)) },
				    1);
	else
		return false;
	return true;
}

static bool take_event(struct counters_reader *reader, enum ring_id ring,
		       const struct shm_event *event)
{
	int64_t pid = reader->pid, tid = counters_reader_tid(reader, event->tid);
	int64_t start_ns = (int64_t)event->start_ns, length_ns = (int64_t)event->length_ns;
	GArray *const *tables = trace_of(reader)->tables;

	if ((event->start_ns | event->length_ns) > RECORDING_COUNT_MAX)
		return false;
	if (ring == RING_RARE && event->type != EVENT_COLLECTION)
		return take_import(reader, event, (pid_t)tid);

	uint32_t id = (ring == RING_STEPS ? counters_reader_frame
					  : counters_reader_stack)(reader, event->id);

	if (id == COUNTERS_READER_NONE)
		return false;
	if (ring == RING_RARE)
		counters_reader_add_collection(
			reader, &(struct collection_row){ pid, tid, start_ns, length_ns,
							  or_unknown(event->level),
							  or_unknown(event->value), id });
	else if (ring == RING_STEPS)
		g_array_append_vals(
			tables[TABLE_STEPS],
			&(struct step_row){ pid, tid, start_ns,
					    event->type == EVENT_ENTRY ? TRACE_UNKNOWN : length_ns,
					    id, MAX(event->level, 0),
					    MAX(or_unknown(event->value), 0) },
			1);
	else if (id != STACK_EMPTY &&
		 event->length_ns >= reader->trace_context->recording->metadata.min_slice_ns)
		g_array_append_vals(tables[TABLE_SLICES],
				    &(struct slice_row){ pid, tid, start_ns, length_ns,
							 MAX(or_unknown(event->value), 0), id },
				    1);
	return true;
}

static uint64_t room_for_steps(const struct counters_reader *reader)
{
	guint limit = TRACE_STEPS_MAX +
		      (reader->trace_context->options->steps_are_printed ? STEPS_WAITING_MAX : 0);

	return limit - MIN(limit, trace_of(reader)->tables[TABLE_STEPS]->len);
}

/* All processes share one minimum slice length, so that no call longer than it is missing. */
static void sync_min_slice(struct counters_reader *reader)
{
	struct metadata *metadata = &reader->trace_context->recording->metadata;
	struct trace *trace = trace_of(reader);
	uint64_t shim_min_ns = MIN(reader->shm->min_slice_ns, RECORDING_COUNT_MAX);

	if (reader->trace_context->options->min_slice_ns == SHIM_NO_SLICES)
		return;
	if (shim_min_ns > metadata->min_slice_ns ||
	    trace->tables[TABLE_SLICES]->len > TRACE_SLICES_MAX)
		metadata->min_slice_ns =
			trace_drop_short_slices(trace, MAX(shim_min_ns, metadata->min_slice_ns));
	if (metadata->min_slice_ns > shim_min_ns)
		reader->shm->min_slice_ns = metadata->min_slice_ns;
}

bool counters_reader_take_events(struct counters_reader *reader, bool last)
{
	struct recording *recording = reader->trace_context->recording;
	bool is_busy = false;

	counters_reader_take_name(reader);
	for (enum ring_id id = 0; id < RINGS; id++) {
		struct shm_ring *ring = &reader->shm->rings[id];
		uint64_t *tail = &reader->tails[id];
		uint64_t waiting = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE) - *tail;

		waiting = MIN(waiting, SHM_RING_EVENTS);

		/* At the end no more steps will come, so all that are left can be printed. */
		uint64_t count =
			id != RING_STEPS || (last &&
					     reader->trace_context->options->steps_are_printed &&
					     room_for_steps(reader))
				? waiting
				: MIN(waiting, room_for_steps(reader));

		for (uint64_t index = 0; index < count; index++) {
			struct shm_event event = ring->events[(*tail + index) % SHM_RING_EVENTS];

			__asm__ volatile("" : "+m"(event));
			if (!take_event(reader, id, &event))
				trace_losses_add(recording, TRACE_LOSS_DAMAGED, 1);
		}
		if (count)
			__atomic_store_n(&ring->tail, *tail += count, __ATOMIC_RELEASE);
		if (last)
			trace_losses_add(recording, SHM_LOST_STEPS, waiting - count);
		is_busy |= count > SHM_RING_EVENTS / 16;
	}
	sync_min_slice(reader);
	return is_busy;
}
