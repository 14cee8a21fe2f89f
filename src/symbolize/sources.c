#include "symbolize/sources.h"

#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/file/file_access.h"
#include "base/procfs.h"
#include "recording/losses.h"

#define FILE_MAX_BYTES (2UL << 20)
#define TOTAL_MAX_BYTES (64UL << 20)
/* Each holds a descriptor, as does each request that waits. */
#define OWNERS_MAX 2048
#define PATIENCE_US (2 * G_TIME_SPAN_SECOND)

/* A process, as of its latest sample. */
struct owner {
	u64 born_ns;
	u32 uid, gid;
	struct file_access *access; /* NULL if it had gone by then */
	GHashTable *tried; /* paths */
};

/*
 * The reading thread lets go of `access`, which can unmount file systems. Without `path`, that is
 * all it does. Without `access`, it ends.
 */
struct request {
	struct file_access *access;
	bool outlived, is_again;
	char *path;
	u64 asked_ns;
	char *text;
	bool changed;
};

/* Shared with the reading thread, which a file system that hangs can keep beyond our end. */
struct queues {
	GAsyncQueue *requests, *answers;
	atomic_size_t *bytes; /* of the files that are kept; a GLib box with an atomic count */
};

struct sources {
	struct recording *recording;
	bool outlast_processes;
	struct process_table *processes;
	unsigned int key; /* of struct owner */
	int owner_count;
	GHashTable
		*departed; /* with `outlast_processes`: owners that the table has removed, by pid */
	GHashTable *found; /* by path: when it was last read */
	struct queues queues;
	size_t pending;
	bool is_stalled; /* no answer has come since the last compaction */
};

static void free_owner(void *owner)
{
	file_access_unref(((struct owner *)owner)->access);
	g_hash_table_unref(((struct owner *)owner)->tried);
	g_free(owner);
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
		g_async_queue_push(queues->answers, request);
	}
	free_request(request);
	g_async_queue_unref(queues->requests);
	g_async_queue_unref(queues->answers);
	g_atomic_rc_box_release(queues->bytes);
	return NULL;
}

/* An owner keeps a container's file systems in use, so the reading thread releases it. */
static void on_remove(void *context, struct process *process, void *state)
{
	struct sources *sources = context;
	struct owner *owner = state;

	if (sources->outlast_processes) {
		sources->owner_count -= !g_hash_table_insert(sources->departed,
							     GINT_TO_POINTER(process->pid), owner);
		return;
	}

	struct request release = { g_steal_pointer(&owner->access) };

	if (release.access)
		g_async_queue_push(sources->queues.requests, g_memdup2(&release, sizeof(release)));
	free_owner(owner);
	sources->owner_count--;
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
		.departed = g_hash_table_new_full(NULL, NULL, NULL, free_owner),
		.found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.queues = { g_async_queue_new_full(free_request),
			    g_async_queue_new_full(free_request),
			    g_atomic_rc_box_new0(atomic_size_t) },
	};
	g_async_queue_ref(sources->queues.requests);
	g_async_queue_ref(sources->queues.answers);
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
	g_async_queue_unref(sources->queues.answers);
	g_atomic_rc_box_release(sources->queues.bytes);
	g_hash_table_unref(sources->departed);
	g_hash_table_unref(sources->found);
	g_free(sources);
}

void sources_note_sample(struct sources *sources, const struct sample_record *sample)
{
	if (sources && (sample->script_count || sources->outlast_processes))
		sources_note_process(sources, (pid_t)sample->key.pid, sample->born_ns, sample->uid,
				     sample->gid);
}

void sources_note_process(struct sources *sources, pid_t id, u64 born_ns, uid_t uid, gid_t gid)
{
	if (!sources)
		return;

	struct process *process = process_table_get(sources->processes, id);
	struct owner *known = process_state(process, sources->key);
	struct owner owner = { born_ns, uid, gid };

	if (known ? known->born_ns == owner.born_ns && known->uid == owner.uid &&
			    known->gid == owner.gid
		  : sources->owner_count + g_async_queue_length(sources->queues.requests) >=
			    OWNERS_MAX)
		return;
	owner.access = file_access_new(id, owner.uid, owner.gid);
	owner.tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (known)
		free_owner(known);
	sources->owner_count += !known;
	process_set_state(process, sources->key, g_memdup2(&owner, sizeof(owner)));
}

static struct owner *find_owner(const struct sources *sources, pid_t pid)
{
	return process_state(process_table_find(sources->processes, pid), sources->key)
		       ?: g_hash_table_lookup(sources->departed, GINT_TO_POINTER(pid));
}

void sources_want(struct sources *sources, pid_t pid, const char *path)
{
	struct owner *owner = sources ? find_owner(sources, pid) : NULL;

	/* What a relative path meant when the file was loaded is not known. */
	if (!owner || !path || !g_path_is_absolute(path))
		return;

	/* A later process may run a later version. */
	const u64 *read_ns = g_hash_table_lookup(sources->found, path);

	if ((read_ns && *read_ns > owner->born_ns) ||
	    !g_hash_table_add(owner->tried, g_strdup(path)))
		return;

	/* It may have changed its root, or given up rights, since we last looked. */
	struct file_access *present = file_access_new(pid, owner->uid, owner->gid);

	if (present) {
		file_access_unref(owner->access);
		owner->access = present;
	} else if (!owner->access || !procfs_is_ending(pid)) {
		return;
	}

	struct request request = { file_access_ref(owner->access), !present, read_ns,
				   g_strdup(path), clock_now_ns() };

	g_async_queue_push(sources->queues.requests, g_memdup2(&request, sizeof(request)));
	sources->pending++;
}

static void take_answers(struct sources *sources, int64_t patience_us)
{
	int64_t end_us = g_get_monotonic_time() + patience_us;
	struct request *answer;

	while (sources->pending &&
	       (answer = g_async_queue_timeout_pop(sources->queues.answers,
						   MAX(0, end_us - g_get_monotonic_time())))) {
		if (answer->text) {
			g_hash_table_insert(sources->found, g_strdup(answer->path),
					    g_memdup2(&answer->asked_ns, sizeof(u64)));
			recording_update_source(sources->recording, answer->path, answer->text,
						answer->changed);
		}
		sources->pending--;
		sources->is_stalled = false;
		free_request(answer);
	}
}

void sources_update(struct sources *sources)
{
	if (sources)
		take_answers(sources, 0);
}

static gboolean is_dropped(void *path, void *value, void *kept)
{
	return !g_hash_table_contains(kept, path);
}

static void forget_tried(const struct sources *sources, GHashTable *kept)
{
	g_autoptr(GPtrArray) processes = process_table_list(sources->processes, sources->key);

	for (guint index = 0; index < processes->len; index++) {
		const struct owner *owner = process_state(processes->pdata[index], sources->key);

		g_hash_table_foreach_remove(owner->tried, is_dropped, kept);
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
	/* While a file system hangs, requests must not be repeated behind it. */
	if (!sources->is_stalled)
		forget_tried(sources, kept);
	sources->is_stalled = sources->pending;
}

void sources_finish(struct sources *sources)
{
	if (!sources)
		return;
	take_answers(sources, PATIENCE_US);
	losses_add(sources->recording, EVENTS_SOURCES_LATE, sources->pending);
}
