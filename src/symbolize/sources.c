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
	bool exited;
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
	GHashTable *owners; /* by pid */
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

struct sources *sources_new(struct recording *recording, bool outlast_processes)
{
	struct sources sources = {
		.recording = recording,
		.outlast_processes = outlast_processes,
		.owners = g_hash_table_new_full(NULL, NULL, NULL, free_owner),
		.found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.queues = { g_async_queue_new_full(free_request),
			    g_async_queue_new_full(free_request),
			    g_atomic_rc_box_new0(atomic_size_t) },
	};

	g_async_queue_ref(sources.queues.requests);
	g_async_queue_ref(sources.queues.answers);
	g_atomic_rc_box_acquire((void *)sources.queues.bytes);
	g_thread_unref(g_thread_new("sources", read_files,
				    g_memdup2(&sources.queues, sizeof(sources.queues))));
	return g_memdup2(&sources, sizeof(sources));
}

void sources_free(struct sources *sources)
{
	if (!sources)
		return;
	g_async_queue_push_front(sources->queues.requests, g_new0(struct request, 1));
	g_async_queue_unref(sources->queues.requests);
	g_async_queue_unref(sources->queues.answers);
	g_atomic_rc_box_release(sources->queues.bytes);
	g_hash_table_unref(sources->owners);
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

	void *pid = GINT_TO_POINTER(id);
	const struct owner *known = g_hash_table_lookup(sources->owners, pid);
	struct owner owner = { born_ns, uid, gid };

	if (known ? known->born_ns == owner.born_ns && known->uid == owner.uid &&
			    known->gid == owner.gid
		  : (int)g_hash_table_size(sources->owners) +
				    g_async_queue_length(sources->queues.requests) >=
			    OWNERS_MAX)
		return;
	owner.access = file_access_new(id, owner.uid, owner.gid);
	owner.tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_hash_table_insert(sources->owners, pid, g_memdup2(&owner, sizeof(owner)));
}

void sources_want(struct sources *sources, pid_t pid, const char *path)
{
	struct owner *owner =
		sources ? g_hash_table_lookup(sources->owners, GINT_TO_POINTER(pid)) : NULL;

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

static gboolean release_if_long_exited(void *pid, void *pointer, void *requests)
{
	struct owner *owner = pointer;
	bool had_exited = owner->exited;

	owner->exited = !procfs_exists(GPOINTER_TO_INT(pid));
	if (!had_exited || !owner->exited)
		return false;

	struct request release = { g_steal_pointer(&owner->access) };

	if (release.access)
		g_async_queue_push(requests, g_memdup2(&release, sizeof(release)));
	return true;
}

void sources_update(struct sources *sources)
{
	if (!sources)
		return;
	take_answers(sources, 0);
	/* An owner keeps a container's file systems in use. */
	if (!sources->outlast_processes)
		g_hash_table_foreach_remove(sources->owners, release_if_long_exited,
					    sources->queues.requests);
}

static gboolean is_dropped(void *path, void *value, void *kept)
{
	return !g_hash_table_contains(kept, path);
}

static void forget_tried(void *pid, void *owner, void *kept)
{
	g_hash_table_foreach_remove(((struct owner *)owner)->tried, is_dropped, kept);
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
		g_hash_table_foreach(sources->owners, forget_tried, kept);
	sources->is_stalled = sources->pending;
}

void sources_finish(struct sources *sources)
{
	if (!sources)
		return;
	take_answers(sources, PATIENCE_US);
	losses_add(sources->recording, EVENTS_SOURCES_LATE, sources->pending);
}
