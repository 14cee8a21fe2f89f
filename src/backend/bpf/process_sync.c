#include "backend/bpf/process_sync.h"

#include <errno.h>

#include "backend/bpf/maps/process_maps.h"
#include "base/clock.h"
#include "base/privilege.h"

/* Mappings are published anyway if our tracepoint has not seen a fork or exec within this time. */
#define TRACEPOINT_TIMEOUT_NS (100 * NS_PER_MS)
/* No interpreter runs its script sooner than this after the exec. */
#define INTERPRETER_START_NS (5 * NS_PER_MS)
#define IMAGE_START_UNKNOWN (~0ULL)

/* A process that the BPF programs follow. */
struct followed {
	struct process *process;
	struct mapping_table table;
	u64 published_ns; /* the BPF maps have its mappings as of then; 0 after a failure */
	bool is_queued; /* in `unpublished` */
	/* Of its latest image. */
	u64 image_start_ns; /* as in its samples; IMAGE_START_UNKNOWN before the first */
	bool has_reopened_events;
	u64 runtime_known_ns; /* since when the BPF programs have had its interpreter, or 0 */
};

struct process_sync {
	const struct backend_config *config;
	struct process_table *processes;
	unsigned int key; /* of struct followed */
	const struct event_sink *sink;
	struct bpf_loader *loader;
	struct sideband *sideband;
	GPtrArray *unpublished; /* of struct followed */
	GHashTable *early_threads; /* see process_sync_take_early_threads(); may be NULL */
	bool has_lost_records;
	u64 as_of_ns; /* all side-band records up to then have been applied */
	u32 last_table;
};

static void queue(struct process_sync *sync, struct followed *followed)
{
	if (!followed->is_queued && followed->process->pid)
		g_ptr_array_add(sync->unpublished, followed);
	followed->is_queued = true;
}

static void on_change(void *context, struct process *process)
{
	struct process_sync *sync = context;

	if (process_state(process, sync->key))
		queue(sync, process_state(process, sync->key));
}

static void on_code_evicted(void *context, u64 key)
{
	struct bpf_loader *loader = ((struct process_sync *)context)->loader;

	bpf_loader_forget(loader, loader->known_code, key);
}

static void on_remove(void *context, struct process *process, void *state)
{
	struct process_sync *sync = context;
	struct followed *followed = state;

	/* If it has not exited, the backend is being freed, and the maps with it. */
	if (process->has_exited) {
		g_ptr_array_remove_fast(sync->unpublished, followed);
		process_maps_withdraw(sync->loader, process->pid, &followed->table);
	}
	g_free(followed);
}

struct process_sync *process_sync_new(const struct backend_context *context,
				      struct bpf_loader *loader, struct sideband *sideband)
{
	static const struct process_observer observer = { .on_change = on_change,
							  .on_code_evicted = on_code_evicted,
							  .on_remove = on_remove };
	struct process_sync *sync = g_new(struct process_sync, 1);

	*sync = (struct process_sync){
		.config = context->config,
		.processes = context->processes,
		.key = process_table_add_observer(context->processes, &observer, sync),
		.sink = &context->sink,
		.loader = loader,
		.sideband = sideband,
		.unpublished = g_ptr_array_new(),
	};
	return sync;
}

void process_sync_free(struct process_sync *sync)
{
	if (!sync)
		return;
	process_table_remove_observer(sync->processes, sync->key);
	g_ptr_array_unref(sync->unpublished);
	g_clear_pointer(&sync->early_threads, g_hash_table_unref);
	g_free(sync);
}

static struct followed *find(const struct process_sync *sync, pid_t pid)
{
	return process_state(process_table_find(sync->processes, pid), sync->key);
}

/* For a process that has just been given a new image. */
static struct followed *follow(struct process_sync *sync, struct process *process)
{
	struct followed *followed =
		process_state(process, sync->key)
			?: process_set_state(process, sync->key, g_new0(struct followed, 1));

	followed->process = process;
	followed->image_start_ns = IMAGE_START_UNKNOWN;
	followed->has_reopened_events = false;
	followed->runtime_known_ns = 0;
	queue(sync, followed);
	return followed;
}

/* The number of the first table of mappings that will have a region that is added now. */
static u32 next_table(const struct process_sync *sync)
{
	return sync->last_table + 1;
}

static bool read_maps(struct process_sync *sync, struct process *process, u64 time_ns)
{
	if (sync->config->user_stacks)
		return process_table_read_maps(sync->processes, process, time_ns, next_table(sync));
	return true;
}

static void note_early_threads(struct process_sync *sync, const struct process *process)
{
	if (!(sync->config->features & FEATURE_WAITS) ||
	    clock_now_ns() < process->image->start_ns + INTERPRETER_START_NS)
		return;

	g_autoptr(GArray) tids = procfs_threads(process->pid);

	sync->early_threads = sync->early_threads ?: g_hash_table_new(NULL, NULL);
	for (guint index = 0; index < tids->len; index++)
		g_hash_table_add(sync->early_threads,
				 GINT_TO_POINTER(g_array_index(tids, pid_t, index)));
}

static void publish(struct process_sync *sync, struct followed *followed)
{
	bool done = process_maps_publish(sync->loader, followed->process->image, sync->as_of_ns,
					 ++sync->last_table, &followed->table);

	/* After a failure, the process's next sample queues it again. */
	followed->published_ns = done ? sync->as_of_ns : 0;
	followed->is_queued = false;
	if (done && followed->process->image->runtimes[0].runtime && !followed->runtime_known_ns) {
		followed->runtime_known_ns = clock_now_ns();
		note_early_threads(sync, followed->process);
	}
}

/*
 * The side-band record of a fork or exec is written before our tracepoint fires. BPF rejects a
 * table dated between the two, which would replace the valid one that a child inherits.
 */
static bool is_too_early(const struct process_sync *sync, const struct followed *followed)
{
	u64 start_ns = followed->process->image->start_ns;

	return sync->as_of_ns < start_ns + TRACEPOINT_TIMEOUT_NS &&
	       !process_maps_have_caught_up(sync->loader, followed->process->pid, start_ns,
					    sync->as_of_ns);
}

enum adoption {
	ADOPT_RUNNING,
	ADOPT_LAUNCHED,
	/* BPF reported it. If BPF has dropped it since, it must not be added again. */
	ADOPT_REPORTED,
};

static bool adopt(struct process_sync *sync, pid_t pid, enum adoption how, u64 start_ns)
{
	struct followed *followed =
		follow(sync, process_table_exec(sync->processes, pid, start_ns));

	if (!procfs_exists(pid)) {
		errno = ESRCH;
		return false;
	}
	if (!privilege_may_observe(pid))
		return false;
	/* Add it before /proc is read, so that BPF notices an exec that comes meanwhile. */
	if (how != ADOPT_REPORTED && !process_maps_add(sync->loader, pid, how == ADOPT_LAUNCHED))
		event_emit_loss(sync->sink, EVENTS_UNFOLLOWED, 1);
	followed->image_start_ns = process_maps_image_start_ns(sync->loader, pid);
	/* It may have run a set-id program before the exec tracepoint began to check for that. */
	if (!privilege_may_observe(pid)) {
		int code = errno;

		process_maps_remove(sync->loader, pid);
		errno = code;
		return false;
	}
	return how == ADOPT_LAUNCHED || read_maps(sync, followed->process, 0);
}

bool process_sync_adopt(struct process_sync *sync, pid_t pid, bool awaits_exec)
{
	if (adopt(sync, pid, awaits_exec ? ADOPT_LAUNCHED : ADOPT_RUNNING, 0))
		return true;
	if (errno == EACCES && privilege_is_confined()) {
		event_emit_loss(sync->sink, EVENTS_NOT_PERMITTED, 1);
		errno = EACCES;
	}
	return false;
}

/* The kernel detaches perf events at an exec of a program that is set-id, or unreadable. */
static void reopen_events(struct process_sync *sync, pid_t pid)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));

	g_array_append_val(pids, pid);
	if (sync->config->target.pids && !sideband_watch_processes(sync->sideband, pids, NULL))
		event_emit_loss(sync->sink, EVENTS_SIDEBAND_LOST, 1);
}

static void adopt_reported(struct process_sync *sync, pid_t pid, u64 start_ns)
{
	reopen_events(sync, pid);
	adopt(sync, pid, ADOPT_REPORTED, start_ns);
}

static void follow_fork(struct process_sync *sync, const struct followed *parent,
			const struct sideband_event *event)
{
	u64 known_ns = parent->runtime_known_ns;
	struct followed *child = follow(sync, process_table_fork(sync->processes, event->pid,
								 parent->process, event->time_ns));

	/* The BPF programs give a child what they have of its parent. */
	child->runtime_known_ns = known_ns < event->time_ns ? known_ns : 0;
}

static void apply_record(const struct sideband_event *event, void *context)
{
	struct process_sync *sync = context;
	const struct followed *followed = event->pid ? find(sync, event->pid) : NULL;
	const struct followed *parent = event->parent_pid ? find(sync, event->parent_pid) : NULL;

	switch (event->type) {
	case SIDEBAND_FORK:
		if (event->pid && parent && sync->loader->settings.follow_children)
			follow_fork(sync, parent, event);
		break;
	case SIDEBAND_EXEC:
		if (followed)
			follow(sync,
			       process_table_exec(sync->processes, event->pid, event->time_ns));
		break;
	case SIDEBAND_MAP:
		if (followed && sync->config->user_stacks)
			process_table_map(sync->processes, followed->process, &event->mapping,
					  event->time_ns, next_table(sync));
		/* It has been moved into the cgroup, for example, and then called exec. */
		if (!followed && !sync->config->target.pids &&
		    process_maps_has(sync->loader, event->pid))
			adopt(sync, event->pid, ADOPT_REPORTED, 0);
		break;
	case SIDEBAND_LOST:
		sync->has_lost_records = true;
		event_emit_loss(sync->sink, EVENTS_SIDEBAND_LOST, 1);
		break;
	case SIDEBAND_THROTTLED:
		event_emit_loss(sync->sink, EVENTS_THROTTLED, 1);
		break;
	}
}

static void apply_records(struct process_sync *sync)
{
	sync->as_of_ns = sideband_drain(sync->sideband, apply_record, sync);
}

/* A process whose perf events were detached: its exec is over, and no PERF_RECORD_MMAP2 came. */
static struct followed *find_detached(const struct process_sync *sync)
{
	for (guint index = 0; sync->config->user_stacks && index < sync->unpublished->len;
	     index++) {
		struct followed *followed = sync->unpublished->pdata[index];
		const struct image *image = followed->process->image;

		if (!image->start_ns || image->space.regions->len || followed->has_reopened_events)
			continue;

		u64 image_start_ns = process_maps_image_start_ns(sync->loader, image->pid);

		if (image_start_ns >= image->start_ns && image_start_ns <= sync->as_of_ns)
			return followed;
	}
	return NULL;
}

/* Reads from /proc what the side-band records would have had: its mappings and new children. */
static void recover_detached(struct process_sync *sync, struct followed *followed)
{
	g_autoptr(GArray) family = g_array_new(false, false, sizeof(pid_t));
	struct process *process = followed->process;

	followed->has_reopened_events = true;
	reopen_events(sync, process->pid);
	read_maps(sync, process, clock_now_ns());
	g_array_append_val(family, process->pid);
	procfs_add_descendants_quickly(family);
	apply_records(sync);
	for (guint index = 1; index < family->len; index++) {
		pid_t pid = g_array_index(family, pid_t, index);
		u64 image_start_ns = process_maps_image_start_ns(sync->loader, pid);

		if (image_start_ns && image_start_ns <= sync->as_of_ns && !find(sync, pid))
			adopt_reported(sync, pid, image_start_ns);
	}
	apply_records(sync);
}

static void read_all_maps(struct process_sync *sync)
{
	g_autoptr(GPtrArray) processes = process_table_list(sync->processes, sync->key);

	for (guint index = 0; index < processes->len; index++)
		read_maps(sync, processes->pdata[index], clock_now_ns());
}

void process_sync_update(struct process_sync *sync)
{
	apply_records(sync);
	for (struct followed *detached; (detached = find_detached(sync));)
		recover_detached(sync, detached);
	if (sync->has_lost_records)
		read_all_maps(sync);
	sync->has_lost_records = false;
	for (guint left = sync->unpublished->len; left; left--)
		if (!is_too_early(sync, sync->unpublished->pdata[left - 1]))
			publish(sync, g_ptr_array_remove_index_fast(sync->unpublished, left - 1));
}

struct process *process_sync_get(struct process_sync *sync, pid_t pid, u64 time_ns)
{
	if (time_ns > sync->as_of_ns)
		process_sync_update(sync);
	if (!find(sync, pid)) {
		adopt_reported(sync, pid, 0);
		process_sync_update(sync);
	}
	return find(sync, pid)->process;
}

struct process *process_sync_get_sampled(struct process_sync *sync,
					 const struct sample_record *sample)
{
	struct process *process =
		process_sync_get(sync, (pid_t)sample->key.pid, sample->header.time_ns);
	struct followed *followed = process_state(process, sync->key);

	if (process_image_at(process, sample->header.time_ns) != process->image ||
	    sample->native_end == WALK_ABSENT || !process->pid)
		return process;
	if (followed->image_start_ns == IMAGE_START_UNKNOWN)
		followed->image_start_ns = sample->image_start_ns;
	/* No PERF_RECORD_COMM arrived for this exec. */
	if (sample->image_start_ns > followed->image_start_ns) {
		adopt_reported(sync, process->pid, sample->image_start_ns);
		followed->image_start_ns = MAX(followed->image_start_ns, sample->image_start_ns);
	}
	if (followed->is_queued || followed->published_ns <= sample->image_start_ns) {
		queue(sync, followed);
		process_sync_update(sync);
	}
	return process;
}

bool process_sync_reread(struct process_sync *sync, struct process *process)
{
	const struct followed *followed = process_state(process, sync->key);

	if (clock_now_ns() < process->image->next_reread_ns)
		return false;
	/* find_detached() misses an exec that takes longer than TRACEPOINT_TIMEOUT_NS. */
	if (!process->image->space.regions->len && !followed->has_reopened_events)
		reopen_events(sync, process->pid);

	bool found_new = process_table_reread_maps(sync->processes, process, next_table(sync));

	process_sync_update(sync);
	return found_new;
}

GHashTable *process_sync_take_early_threads(struct process_sync *sync)
{
	return g_steal_pointer(&sync->early_threads);
}

void process_sync_sweep(struct process_sync *sync)
{
	process_sync_update(sync);
	process_maps_reap(sync->loader);
	process_table_sweep(sync->processes, sync->as_of_ns);
	if (sync->unpublished->len)
		process_sync_update(sync);
}

unsigned int process_sync_count_running(const struct process_sync *sync)
{
	g_autoptr(GPtrArray) processes = process_table_list(sync->processes, sync->key);
	unsigned int count = 0;

	for (guint index = 0; index < processes->len; index++) {
		pid_t pid = ((const struct process *)processes->pdata[index])->pid;

		count += procfs_thread_is_alive(procfs_live_thread(pid)) &&
			 process_maps_has(sync->loader, pid);
	}
	return count;
}
