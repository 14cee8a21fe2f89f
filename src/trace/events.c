/* The part of an account that takes single events from the rings. */
#include "trace/account.h"
#include "trace/shortfalls.h"

#define IMPORT_DEPTH_MAX 4096
/* Beside enum import_result. */
#define IMPORT_UNFINISHED (-1)
#define NAMELESS_IMPORT "[unfinished]"
#define FAILED_IMPORT "[failed]"
/* So many may wait for the terminal. The ring then fills, and the process counts what it drops. */
#define STEPS_WAITING_MAX 32768

struct open_import {
	uint64_t start_ns, inner_ns;
	uint32_t frame; /* ACCOUNT_NONE until it has a name */
	GArray *inner; /* of struct import_row, each before those that it caused */
};

static struct trace *trace_of(const struct account *account)
{
	return &account->books->recording->trace;
}

static bool has_room(struct account *account, enum trace_table table, guint limit)
{
	bool has = trace_of(account)->tables[table]->len < limit;

	shortfalls_add(account->books->recording, SHORT_EVENTS_NOT_KEPT, !has);
	return has;
}

void account_add_collection(struct account *account, const struct collection_row *row)
{
	struct recording *recording = account->books->recording;
	struct trace *trace = trace_of(account);
	guint index = account->last_collection - 1;
	uint32_t marker = recording_add_frame(
		recording, &(struct frame){ FRAME_NAME_GC, .kind = FRAME_MARKER });
	int64_t before_ns = 0;

	if (account->last_collection &&
	    TRACE_ROW(trace, TABLE_COLLECTIONS, collection_row, index)->start_ns == row->start_ns) {
		before_ns = TRACE_ROW(trace, TABLE_COLLECTIONS, collection_row, index)->pause_ns;
		*TRACE_ROW(trace, TABLE_COLLECTIONS, collection_row, index) = *row;
		trace_touch(trace, TABLE_COLLECTIONS, index);
	} else if (has_room(account, TABLE_COLLECTIONS, TRACE_COLLECTIONS_MAX)) {
		account->last_collection =
			g_array_append_vals(trace->tables[TABLE_COLLECTIONS], row, 1)->len;
	}
	account_add_sample(account, TRACE_GC, (pid_t)row->tid, NULL,
			   recording_add_stack(recording, row->stack, marker), row->start_ns,
			   MAX(row->pause_ns - before_ns, 0));
}

static void clear_import(void *import)
{
	g_array_unref(((struct open_import *)import)->inner);
}

static GArray *open_imports(struct account *account, pid_t tid)
{
	GArray *open = g_hash_table_lookup(account->imports, GINT_TO_POINTER(tid));

	if (!open) {
		open = g_array_new(false, false, sizeof(struct open_import));
		g_array_set_clear_func(open, clear_import);
		g_hash_table_insert(account->imports, GINT_TO_POINTER(tid), open);
	}
	return open;
}

/* A tree goes into the recording once it is whole, since Ruby names a file only when it has loaded
 * it. */
static void add_import_tree(struct account *account, const GArray *rows)
{
	struct recording *recording = account->books->recording;
	g_autofree uint32_t *stacks = g_new0(uint32_t, IMPORT_DEPTH_MAX + 2);
	enum frame_kind kind = account_frame_kind(account);

	for (guint index = 0;
	     index < rows->len && has_room(account, TABLE_IMPORTS, TRACE_IMPORTS_MAX); index++) {
		const struct import_row *row = &g_array_index(rows, struct import_row, index);

		stacks[row->depth + 1] = recording_add_stack(
			recording, stacks[row->depth],
			recording_add_frame(recording,
					    &(struct frame){ row->module, .kind = kind }));
		g_array_append_vals(recording->trace.tables[TABLE_IMPORTS], row, 1);
		account_add_sample(account, TRACE_IMPORTS, (pid_t)row->tid, NULL,
				   stacks[row->depth + 1], row->start_ns, row->self_ns);
	}
}

static void end_import(struct account *account, pid_t tid, uint32_t frame, int64_t result,
		       uint64_t end_ns)
{
	struct recording *recording = account->books->recording;
	GArray *open = open_imports(account, tid);

	if (!open->len)
		return;

	struct open_import *import = &g_array_index(open, struct open_import, open->len - 1);
	uint64_t total_ns = end_ns - MIN(end_ns, import->start_ns);

	frame = frame == ACCOUNT_NONE ? import->frame : frame;

	struct import_row row = { frame != ACCOUNT_NONE
					  ? recording_frame(recording, frame)->name
					  : recording_string(recording, result == IMPORT_FAILED
										? FAILED_IMPORT
										: NAMELESS_IMPORT),
				  account->pid,
				  tid,
				  (int64_t)import->start_ns,
				  (int64_t)total_ns,
				  (int64_t)(total_ns - MIN(total_ns, import->inner_ns)),
				  open->len - 1,
				  result == IMPORT_FAILED,
				  result == IMPORT_UNFINISHED };

	/* RubyGems tries for every gem, and fails, before it looks among the gems. */
	if ((result != IMPORT_NEEDLESS && (result != IMPORT_FAILED || frame != ACCOUNT_NONE)) ||
	    import->inner->len) {
		g_array_prepend_val(import->inner, row);
		if (open->len > 1) {
			import[-1].inner_ns += total_ns;
			g_array_append_vals(
				import[-1].inner, import->inner->data,
				import[-1].inner->len < TRACE_IMPORTS_MAX ? import->inner->len : 0);
		} else {
			add_import_tree(account, import->inner);
		}
	}
	g_array_set_size(open, open->len - 1);
}

void account_end_imports(struct account *account, uint64_t now_ns)
{
	g_autoptr(GList) tids = g_hash_table_get_keys(account->imports);

	for (const GList *tid = tids; tid; tid = tid->next)
		while (open_imports(account, GPOINTER_TO_INT(tid->data))->len)
			end_import(account, GPOINTER_TO_INT(tid->data), ACCOUNT_NONE,
				   IMPORT_UNFINISHED, now_ns);
}

static int64_t or_unknown(int64_t number)
{
	return number < 0 || number > (int64_t)RECORDING_COUNT_MAX ? TRACE_UNKNOWN : number;
}

/* Returns false if it makes no sense. */
static bool take_import(struct account *account, const struct segment_event *event, pid_t tid)
{
	uint32_t frame = event->subject ? account_frame(account, event->subject) : ACCOUNT_NONE;
	GArray *open = open_imports(account, tid);

	if (event->type == EVENT_IMPORT_END)
		end_import(account, tid, frame, event->value, event->start_ns);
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

static bool take_event(struct account *account, enum ring_id ring,
		       const struct segment_event *event)
{
	int64_t pid = account->pid, tid = account_tid(account, event->tid);
	int64_t start_ns = (int64_t)event->start_ns, length_ns = (int64_t)event->length_ns;
	GArray *const *tables = trace_of(account)->tables;

	if ((event->start_ns | event->length_ns) > RECORDING_COUNT_MAX)
		return false;
	if (ring == RING_RARE && event->type != EVENT_COLLECTION)
		return take_import(account, event, (pid_t)tid);

	uint32_t subject =
		(ring == RING_STEPS ? account_frame : account_stack)(account, event->subject);

	if (subject == ACCOUNT_NONE)
		return false;
	if (ring == RING_RARE)
		account_add_collection(
			account, &(struct collection_row){ pid, tid, start_ns, length_ns,
							   or_unknown(event->level),
							   or_unknown(event->value), subject });
	else if (ring == RING_STEPS)
		g_array_append_vals(
			tables[TABLE_STEPS],
			&(struct step_row){ pid, tid, start_ns,
					    event->type == EVENT_ENTRY ? TRACE_UNKNOWN : length_ns,
					    subject, MAX(event->level, 0),
					    MAX(or_unknown(event->value), 0) },
			1);
	else if (subject != STACK_EMPTY &&
		 event->length_ns >= account->books->recording->about.min_slice_ns)
		g_array_append_vals(tables[TABLE_SLICES],
				    &(struct slice_row){ pid, tid, start_ns, length_ns,
							 MAX(or_unknown(event->value), 0),
							 subject },
				    1);
	return true;
}

static uint64_t room_for_steps(const struct account *account)
{
	guint limit = TRACE_STEPS_MAX +
		      (account->books->options->steps_are_taken ? STEPS_WAITING_MAX : 0);

	return limit - MIN(limit, trace_of(account)->tables[TABLE_STEPS]->len);
}

/* The bar is the same for all processes, so that no call above it is missing. */
static void agree_on_bar(struct account *account)
{
	struct about *about = &account->books->recording->about;
	struct trace *trace = trace_of(account);
	uint64_t theirs = MIN(account->segment->min_slice_ns, RECORDING_COUNT_MAX);

	if (account->books->options->min_slice_ns == SHIM_NO_SLICES)
		return;
	if (theirs > about->min_slice_ns || trace->tables[TABLE_SLICES]->len > TRACE_SLICES_MAX)
		about->min_slice_ns = trace_thin_slices(trace, MAX(theirs, about->min_slice_ns));
	if (about->min_slice_ns > theirs)
		account->segment->min_slice_ns = about->min_slice_ns;
}

bool account_take_events(struct account *account, bool last)
{
	struct recording *recording = account->books->recording;
	bool is_busy = false;

	account_take_name(account);
	for (enum ring_id id = 0; id < RINGS; id++) {
		struct segment_ring *ring = &account->segment->rings[id];
		uint64_t *tail = &account->tails[id];
		uint64_t waiting = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE) - *tail;

		waiting = MIN(waiting, SEGMENT_RING_EVENTS);

		/* At the end, nothing more is coming, so the terminal can have all that there is.
		 */
		uint64_t count =
			id != RING_STEPS || (last && account->books->options->steps_are_taken &&
					     room_for_steps(account))
				? waiting
				: MIN(waiting, room_for_steps(account));

		for (uint64_t index = 0; index < count; index++) {
			struct segment_event event =
				ring->events[(*tail + index) % SEGMENT_RING_EVENTS];

			__asm__ volatile("" : "+m"(event));
			if (!take_event(account, id, &event))
				shortfalls_add(recording, SHORT_DAMAGED, 1);
		}
		if (count)
			__atomic_store_n(&ring->tail, *tail += count, __ATOMIC_RELEASE);
		if (last)
			shortfalls_add(recording, SEGMENT_LOST_STEPS, waiting - count);
		is_busy |= count > SEGMENT_RING_EVENTS / 16;
	}
	agree_on_bar(account);
	return is_busy;
}
