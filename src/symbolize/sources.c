#include "symbolize/sources.h"

#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/file/file_access.h"
#include "base/procfs.h"
#include "recording/losses.h"
#include "symbolize/cells.h"

#define FILE_MAX_BYTES (2UL << 20)
#define TOTAL_MAX_BYTES (64UL << 20)
/* Each holds a descriptor, as does each request that waits. */
#define READERS_MAX 2048
/* This thread reads cells itself, for about so long between two updates. */
#define CELLS_NS (20 * NS_PER_MS)
#define WAITING_CELLS_MAX 1024
#define TIMEOUT_US (2 * G_TIME_SPAN_SECOND)

/* The root and the ids with which a process's files are read, as of its latest sample. */
struct process_reader {
	u64 image_start_ns;
	u32 uid, gid;
	struct file_access *access; /* NULL if it had gone by then */
	GHashTable *tried; /* paths */
};

/*
 * A job for the reading thread. That thread releases `access`, since doing so can unmount file
 * systems. Without `path`, that is the whole job. Without `access`, the thread ends.
 */
struct request {
	struct file_access *access;
	bool outlived, is_again;
	char *path;
	u64 asked_ns;
	char *text;
	bool changed;
	bool is_missing_cell; /* unless this finds a file */
};

/* Shared with the reading thread, which outlives `sources` if a file system hangs. */
struct queues {
	GAsyncQueue *requests, *results;
	atomic_size_t *bytes; /* of the files that are kept; a GLib box with an atomic count */
};

struct wanted_cell {
	pid_t pid;
	char path[];
};

struct sources {
	struct recording *recording;
	bool outlast_processes;
	struct process_table *processes;
	unsigned int key; /* of struct process_reader */
	int reader_count;
	GHashTable *departed; /* with `outlast_processes`: readers of removed processes, by pid */
	GHashTable *found; /* by path: when it was last read */
	GHashTable *left_out; /* paths wanted for a process that got no reader */
	bool has_refused_reader;
	struct queues queues;
	size_t pending;
	bool is_stalled; /* no result has come since the last compaction */
	GQueue cells; /* of struct wanted_cell */
	u64 cells_ns; /* spent on them since the last update */
};

static void free_reader(void *reader)
{
	file_access_unref(((struct process_reader *)reader)->access);
	g_hash_table_unref(((struct process_reader *)reader)->tried);
	g_free(reader);
}

static void free_request(void *pointer)
{
	struct request *request = pointer;

	file_access_unref(request->access);
	g_free(request->path);
	g_free(request->text);
	g_free(request);
}

static void *read_files(void *pointer)
{
	g_autofree struct queues *queues = pointer;
	struct request *request;

	while ((request = g_async_queue_pop(queues->requests))->access) {
		if (!request->path) {
			free_request(request);
			continue;
		}

		size_t room = TOTAL_MAX_BYTES -
			      (request->is_again ? 0 : MIN(*queues->bytes, TOTAL_MAX_BYTES));

		request->text = file_access_read(request->access, request->outlived, request->path,
						 MIN(FILE_MAX_BYTES, room), &request->changed);
		*queues->bytes += request->text && !request->is_again ? strlen(request->text) : 0;
		g_clear_pointer(&request->access, file_access_unref);
		g_async_queue_push(queues->results, request);
	}
	free_request(request);
	g_async_queue_unref(queues->requests);
	g_async_queue_unref(queues->results);
	g_atomic_rc_box_release(queues->bytes);
	return NULL;
}

/* `access` keeps a container's file systems mounted, so the reading thread releases it. */
static void on_remove(void *context, struct process *process, void *state)
{
	struct sources *sources = context;
	struct process_reader *reader = state;

	if (sources->outlast_processes) {
		sources->reader_count -= !g_hash_table_insert(
			sources->departed, GINT_TO_POINTER(process->pid), reader);
		return;
	}

	struct request release = { g_steal_pointer(&reader->access) };

	if (release.access)
		g_async_queue_push(sources->queues.requests, g_memdup2(&release, sizeof(release)));
	free_reader(reader);
	sources->reader_count--;
}

struct sources *sources_new(struct recording *recording, struct process_table *processes,
			    bool outlast_processes)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	struct sources *sources = g_new(struct sources, 1);

	*sources = (struct sources){
		.recording = recording,
		.outlast_processes = outlast_processes,
		.processes = processes,
		.key = process_table_add_observer(processes, &observer, sources),
		.departed = g_hash_table_new_full(NULL, NULL, NULL, free_reader),
		.found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.left_out = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.queues = { g_async_queue_new_full(free_request),
			    g_async_queue_new_full(free_request),
			    g_atomic_rc_box_new0(atomic_size_t) },
	};
	g_async_queue_ref(sources->queues.requests);
	g_async_queue_ref(sources->queues.results);
	g_atomic_rc_box_acquire((void *)sources->queues.bytes);
	g_thread_unref(g_thread_new("sources", read_files,
				    g_memdup2(&sources->queues, sizeof(sources->queues))));
	return sources;
}

void sources_free(struct sources *sources)
{
	if (!sources)
		return;
	process_table_remove_observer(sources->processes, sources->key);
	g_async_queue_push_front(sources->queues.requests, g_new0(struct request, 1));
	g_async_queue_unref(sources->queues.requests);
	g_async_queue_unref(sources->queues.results);
	g_atomic_rc_box_release(sources->queues.bytes);
	g_hash_table_unref(sources->departed);
	g_hash_table_unref(sources->found);
	g_hash_table_unref(sources->left_out);
	g_queue_clear_full(&sources->cells, g_free);
	g_free(sources);
}

void sources_note_process(struct sources *sources, pid_t id, u64 image_start_ns, uid_t uid,
			  gid_t gid)
{
	if (!sources)
		return;

	struct process *process = process_table_get(sources->processes, id);
	struct process_reader *known = process_state(process, sources->key);
	struct process_reader reader = { image_start_ns, uid, gid };

	if (known && known->image_start_ns == reader.image_start_ns && known->uid == reader.uid &&
	    known->gid == reader.gid)
		return;
	if (!known &&
	    sources->reader_count + g_async_queue_length(sources->queues.requests) >= READERS_MAX) {
		sources->has_refused_reader = true;
		return;
	}
	reader.access = file_access_new(id, reader.uid, reader.gid);
	reader.tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (known)
		free_reader(known);
	sources->reader_count += !known;
	process_set_state(process, sources->key, g_memdup2(&reader, sizeof(reader)));
}

static struct process_reader *find_reader(const struct sources *sources, pid_t pid)
{
	return process_state(process_table_find(sources->processes, pid), sources->key)
		       ?: g_hash_table_lookup(sources->departed, GINT_TO_POINTER(pid));
}

static void note_missing_cell(struct sources *sources)
{
	recording_add_note(
		sources->recording,
		"The source of some cells of a notebook could not be read from its process.");
}

/* Returns false if the process's files cannot be read. */
static bool want_file(struct sources *sources, pid_t pid, const char *path, bool is_missing_cell)
{
	struct process_reader *reader = find_reader(sources, pid);

	if (!reader || !g_path_is_absolute(path))
		return false;

	/* It may have changed its root, or given up rights, since we last looked. */
	struct file_access *present = file_access_new(pid, reader->uid, reader->gid);

	if (present) {
		file_access_unref(reader->access);
		reader->access = present;
	} else if (!reader->access || !procfs_is_ending(pid)) {
		return false;
	}

	struct request request = { file_access_ref(reader->access),
				   !present,
				   g_hash_table_contains(sources->found, path),
				   g_strdup(path),
				   clock_now_ns(),
				   .is_missing_cell = is_missing_cell };

	g_async_queue_push(sources->queues.requests, g_memdup2(&request, sizeof(request)));
	sources->pending++;
	return true;
}

static void take_text(struct sources *sources, const char *path, u64 asked_ns, const char *text,
		      bool changed)
{
	g_hash_table_insert(sources->found, g_strdup(path), g_memdup2(&asked_ns, sizeof(asked_ns)));
	recording_update_source(sources->recording, path, text, changed);
}

static void read_cell(struct sources *sources, const struct wanted_cell *wanted)
{
	const struct process *process = process_table_find(sources->processes, wanted->pid);
	bool is_again = g_hash_table_contains(sources->found, wanted->path);
	size_t room =
		TOTAL_MAX_BYTES - (is_again ? 0 : MIN(*sources->queues.bytes, TOTAL_MAX_BYTES));
	u64 start_ns = clock_now_ns();
	struct notebook_cell cell = { 0 };

	if (process)
		cell = cells_read(process, wanted->path, MIN(FILE_MAX_BYTES, room));
	if (cell.text) {
		*sources->queues.bytes += is_again ? 0 : strlen(cell.text);
		take_text(sources, wanted->path, start_ns, cell.text, false);
		recording_set_file_title(sources->recording, wanted->path, cell.title);
	} else if (!want_file(sources, wanted->pid, wanted->path, !is_again) && !is_again) {
		note_missing_cell(sources);
	}
	g_free(cell.text);
	g_free(cell.title);
	sources->cells_ns += clock_now_ns() - start_ns;
}

static void read_cells(struct sources *sources, u64 limit_ns)
{
	while (sources->cells.length && sources->cells_ns < limit_ns) {
		g_autofree struct wanted_cell *wanted = g_queue_pop_head(&sources->cells);

		read_cell(sources, wanted);
	}
}

static void want_cell(struct sources *sources, pid_t pid, const char *path)
{
	const struct process *process = process_table_find(sources->processes, pid);

	if (sources->cells.length == WAITING_CELLS_MAX) {
		note_missing_cell(sources);
		return;
	}

	struct wanted_cell *wanted = g_malloc(sizeof(*wanted) + strlen(path) + 1);

	wanted->pid = pid;
	memcpy(wanted->path, path, strlen(path) + 1);
	g_queue_push_tail(&sources->cells, wanted);
	/* A trace finds a process's runtimes only just before an update. */
	if (process && process->image->runtimes[0].runtime)
		read_cells(sources, CELLS_NS);
}

void sources_want(struct sources *sources, pid_t pid, const char *path)
{
	/* The working directory at the time that the file was loaded is not known. */
	if (!sources || !path || (!g_path_is_absolute(path) && !cells_have_path(path)))
		return;

	struct process_reader *reader = find_reader(sources, pid);
	const u64 *read_ns = g_hash_table_lookup(sources->found, path);

	if (!reader) {
		if (sources->has_refused_reader && !read_ns &&
		    g_hash_table_add(sources->left_out, g_strdup(path)))
			losses_add(sources->recording, EVENTS_SOURCES_UNFOLLOWED, 1);
		return;
	}

	bool is_cell = cells_have_path(path);

	/* A later process may run a later version of a file, and each has its own cells. */
	if ((!is_cell && read_ns && *read_ns > reader->image_start_ns) ||
	    !g_hash_table_add(reader->tried, g_strdup(path)))
		return;
	if (is_cell)
		want_cell(sources, pid, path);
	else
		want_file(sources, pid, path, false);
}

static void take_results(struct sources *sources, int64_t timeout_us)
{
	int64_t end_us = g_get_monotonic_time() + timeout_us;
	struct request *result;

	while (sources->pending &&
	       (result = g_async_queue_timeout_pop(sources->queues.results,
						   MAX(0, end_us - g_get_monotonic_time())))) {
		if (result->text)
			take_text(sources, result->path, result->asked_ns, result->text,
				  result->changed);
		else if (result->is_missing_cell)
			note_missing_cell(sources);
		sources->pending--;
		sources->is_stalled = false;
		free_request(result);
	}
}

void sources_update(struct sources *sources)
{
	if (!sources)
		return;
	take_results(sources, 0);
	read_cells(sources, CELLS_NS);
	sources->cells_ns = 0;
}

static gboolean is_dropped(void *path, void *value, void *kept)
{
	return !g_hash_table_contains(kept, path);
}

static void forget_tried(const struct sources *sources, GHashTable *kept)
{
	g_autoptr(GPtrArray) processes = process_table_list(sources->processes, sources->key);

	for (guint index = 0; index < processes->len; index++) {
		const struct process_reader *reader =
			process_state(processes->pdata[index], sources->key);

		g_hash_table_foreach_remove(reader->tried, is_dropped, kept);
	}
}

void sources_compact(struct sources *sources)
{
	if (!sources)
		return;

	const GArray *all = sources->recording->sources;
	g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);
	size_t bytes = 0;

	for (guint index = 0; index < all->len; index++) {
		g_hash_table_add(kept, (void *)g_array_index(all, struct source, index).path);
		bytes += strlen(g_array_index(all, struct source, index).text);
	}
	*sources->queues.bytes = bytes;
	g_hash_table_foreach_remove(sources->found, is_dropped, kept);
	g_hash_table_remove_all(sources->left_out);
	/* While a file system hangs, requests must not be repeated behind it. */
	if (!sources->is_stalled)
		forget_tried(sources, kept);
	sources->is_stalled = sources->pending;
}

void sources_finish(struct sources *sources)
{
	if (!sources)
		return;
	read_cells(sources, NS_PER_SECOND);
	if (sources->cells.length)
		note_missing_cell(sources);
	take_results(sources, TIMEOUT_US);
	losses_add(sources->recording, EVENTS_SOURCES_LATE, sources->pending);
}
