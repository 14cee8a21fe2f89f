#include "backend/bpf/backend.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "backend/bpf/adoption.h"
#include "backend/bpf/attach/event_uprobes.h"
#include "backend/bpf/attach/perf_events.h"
#include "backend/bpf/attach/probes.h"
#include "backend/bpf/task_iterator.h"
#include "backend/bpf/thread_times.h"
#include "base/clock.h"
#include "base/file/cgroup.h"
#include "base/priority.h"

/* Collecting visits every bucket of two maps, so it is put off while nothing needs it. */
#define COLLECT_POSTPONED_MAX 8
/* About what an interrupt or a uprobe costs, outside the time that a BPF program can measure. */
#define EVENT_NS 6000
/* A listing visits every task of the machine, so the next waits so many times its length. */
#define LISTING_PAUSE_FACTOR 50
#define LISTING_PAUSE_MAX_NS NS_PER_SECOND

struct bpf_backend {
	struct backend_context context;
	int cgroup_fd;
	struct bpf_loader *loader;
	struct sideband *sideband;
	struct perf_events *perf_events;
	struct process_sync *sync;
	struct ring_reader *reader;
	/* Each is NULL unless a feature needs it. */
	struct event_uprobes *event_uprobes;
	struct probes *probes;
	struct thread_times_reader *thread_times;

	bool has_started;
	unsigned int postponed;
	u64 next_listing_ns;
	struct cpu_counters collected; /* as of the last collection */
};

static void follow_process(struct process *process, void *state)
{
	struct bpf_backend *backend = state;
	enum capture_loss loss = event_uprobes_follow(backend->event_uprobes, process);

	/* Before the start, nothing is late. */
	if (backend->has_started || loss != EVENTS_PROBED_LATE)
		event_emit_loss(&backend->context.sink, loss, 1);
}

static void update(void *state)
{
	struct bpf_backend *backend = state;

	process_sync_update(backend->sync);
	if (backend->event_uprobes)
		process_table_for_each(backend->context.processes, follow_process, backend);
}

static void list_threads(void *state, thread_filter *wants_stack, void *context)
{
	struct bpf_backend *backend = state;

	task_iterator_list(&backend->context, backend->loader, backend->reader, wants_stack,
			   context);
}

static bool is_in_set(void *tids, pid_t tid)
{
	return g_hash_table_contains(tids, GINT_TO_POINTER(tid));
}

/* A wait that began before its interpreter was known may get no other stack with script frames. */
static void list_early_threads(struct bpf_backend *backend)
{
	if (!backend->thread_times || clock_now_ns() < backend->next_listing_ns)
		return;

	g_autoptr(GHashTable) tids = process_sync_take_early_threads(backend->sync);
	u64 start_ns = clock_now_ns();

	if (!tids)
		return;
	list_threads(backend, is_in_set, tids);

	u64 end_ns = clock_now_ns();

	backend->next_listing_ns =
		end_ns + MIN(LISTING_PAUSE_FACTOR * (end_ns - start_ns), LISTING_PAUSE_MAX_NS);
}

static void drain(void *state)
{
	struct bpf_backend *backend = state;

	ring_reader_drain(backend->reader);
	list_early_threads(backend);
}

static void read_threads(void *state, enum threads_read occasion)
{
	struct bpf_backend *backend = state;

	thread_times_read(backend->thread_times);
	ring_reader_drain(backend->reader);
	thread_times_emit(backend->thread_times, occasion);
}

/* A wait in progress may get no other stack, or only one that lacks its script frames. */
static void list_first_waits(struct bpf_backend *backend)
{
	GHashTable *listed_anyway = process_sync_take_early_threads(backend->sync);
	unsigned int unfollowed = task_iterator_list(&backend->context, backend->loader,
						     backend->reader, thread_filter_all, NULL);

	event_emit_loss(&backend->context.sink, EVENTS_THREADS_UNFOLLOWED, unfollowed);
	g_clear_pointer(&listed_anyway, g_hash_table_unref);
}

static void start(void *state)
{
	struct bpf_backend *backend = state;
	unsigned int features = backend->context.config->features;

	update(backend);
	/* Until this thread runs, a new process's walks are deferred and lack script frames. */
	priority_raise();
	process_sync_update(backend->sync);

	u64 start_ns = clock_now_ns();

	backend->has_started = true;
	event_emit_time(&backend->context.sink, RECORD_START, start_ns);
	bpf_loader_start(backend->loader, start_ns);
	perf_events_start(backend->perf_events);
	if (features & FEATURE_WAITS)
		list_first_waits(backend);
}

static void wait_for_events(void *state, struct poll_set *set)
{
	const struct bpf_backend *backend = state;

	poll_set_add(set, sideband_fd(backend->sideband));
	poll_set_add(set, ring_reader_fd(backend->reader));
	poll_set_wait(set);
}

/* Emits what the BPF programs have counted as lost since the last call. */
static void emit_losses(struct bpf_backend *backend)
{
	const struct cpu_counters now = bpf_loader_totals(backend->loader),
				  *before = &backend->collected;
	const struct event_sink *sink = &backend->context.sink;
	bool is_heap = backend->context.config->features & FEATURE_HEAP;

	event_emit_loss(sink, DROPPED_NO_ROOM, now.dropped - before->dropped);
	event_emit_loss(sink, EVENTS_NAME_MAYBE_STALE,
			now.stale_lease_samples - before->stale_lease_samples);
	event_emit_loss(sink, EVENTS_UNFOLLOWED, now.unfollowed - before->unfollowed);
	event_emit_loss(sink, EVENTS_NOT_PERMITTED, now.left_privileged - before->left_privileged);
	event_emit_loss(sink, EVENTS_THREADS_UNFOLLOWED,
			now.threads_unfollowed - before->threads_unfollowed);
	event_emit_loss(sink, EVENTS_REQUESTS_UNFOLLOWED,
			now.requests_unfollowed - before->requests_unfollowed);
	event_emit_loss(sink, is_heap ? EVENTS_HEAP_DROPPED : EVENTS_PROBE_EVENTS_DROPPED,
			now.probe_events_dropped - before->probe_events_dropped);
	event_emit_loss(sink, EVENTS_BLOCKS_UNFOLLOWED,
			now.blocks_unfollowed - before->blocks_unfollowed);
	event_emit_loss(sink, EVENTS_OVERWEIGHT, now.overweight - before->overweight);
	backend->collected = now;
}

static bool can_postpone(const struct bpf_backend *backend)
{
	const struct backend_config *config = backend->context.config;
	u64 counted = bpf_loader_totals(backend->loader).counted - backend->collected.counted;

	return !(config->features & ~(FEATURE_TIMER | FEATURE_EVENT)) &&
	       !process_table_needs_sweep(backend->context.processes) &&
	       counted < config->count_slots / 2 && backend->postponed < COLLECT_POSTPONED_MAX;
}

static bool collect(void *state, bool may_postpone)
{
	struct bpf_backend *backend = state;
	const struct event_sink *sink = &backend->context.sink;

	process_sync_update(backend->sync);
	if (backend->probes)
		probes_reattach(backend->probes, sink);
	if (backend->event_uprobes)
		event_emit_loss(sink, EVENTS_PROBED_AGAIN,
				event_uprobes_reattach(backend->event_uprobes, backend->loader));
	if (may_postpone && can_postpone(backend)) {
		backend->postponed++;
		return false;
	}
	backend->postponed = 0;
	process_table_poll_exits(backend->context.processes);
	ring_reader_collect(backend->reader, false);
	process_sync_sweep(backend->sync);
	emit_losses(backend);
	return true;
}

/* Emits stacks for the waits that are still in progress, and the threads' final times. */
static void stop_waits(struct bpf_backend *backend)
{
	ring_reader_drain(backend->reader);
	list_threads(backend, thread_filter_all, NULL);
	bpf_loader_stop(backend->loader);
	thread_times_read(backend->thread_times);
	ring_reader_collect(backend->reader, false);
	thread_times_emit(backend->thread_times, THREADS_AT_STOP);
}

static void stop(void *state)
{
	struct bpf_backend *backend = state;

	if (backend->thread_times)
		stop_waits(backend);
	event_emit_time(&backend->context.sink, RECORD_STOP, clock_now_ns());
	perf_events_stop(backend->perf_events);
	bpf_loader_stop(backend->loader);
	priority_restore();
	process_sync_update(backend->sync);
	ring_reader_collect(backend->reader, true);
	emit_losses(backend);
	event_emit_loss(&backend->context.sink, EVENTS_SKIPPED, bpf_loader_misses(backend->loader));
}

static unsigned int count_running(void *state)
{
	return process_sync_count_running(((struct bpf_backend *)state)->sync);
}

static void read_totals(void *state, struct backend_totals *totals)
{
	const struct bpf_loader *loader = ((struct bpf_backend *)state)->loader;
	struct cpu_counters sums = bpf_loader_totals(loader);

	*totals = (struct backend_totals){ .taken = sums.taken,
					   .counted_in_kernel = sums.counted,
					   .waits_dropped = sums.waits_dropped,
					   .waits_dropped_ns = sums.waits_dropped_ns,
					   .measured_ns = sums.spent_ns,
					   .cost_ns = sums.spent_ns + sums.finished * EVENT_NS };
	for (u32 index = 0; loader->settings.weight_argument >= 0 && index < WEIGHT_BUCKETS;
	     index++)
		bpf_map_lookup_elem(loader->weights_fd, &index, &totals->weights[index]);
}

static void set_rate_divisor(void *state, unsigned int divisor)
{
	struct bpf_backend *backend = state;

	perf_events_set_period(backend->perf_events, backend->context.config->period_ns * divisor);
	bpf_loader_set_rate_divisor(backend->loader, divisor);
}

static void resend(void *state, u64 code, u64 stack)
{
	struct bpf_loader *loader = ((struct bpf_backend *)state)->loader;

	bpf_loader_forget(loader, loader->known_code, code);
	bpf_loader_forget(loader, loader->known_stacks, stack);
}

static void resend_all_stacks(void *state)
{
	struct bpf_loader *loader = ((struct bpf_backend *)state)->loader;

	memset(loader->known_stacks, 0, loader->settings.known_slots * sizeof(u64));
}

static void set_min_wait(void *state, u64 min_wait_ns)
{
	bpf_loader_set_min_wait(((struct bpf_backend *)state)->loader, min_wait_ns);
}

static void free_backend(void *state)
{
	struct bpf_backend *backend = state;

	probes_free(backend->probes);
	thread_times_reader_free(backend->thread_times);
	event_uprobes_free(backend->event_uprobes);
	perf_events_free(backend->perf_events);
	ring_reader_free(backend->reader);
	process_sync_free(backend->sync);
	bpf_loader_free(backend->loader);
	g_clear_pointer(&backend->sideband, sideband_free);
	if (backend->cgroup_fd >= 0)
		close(backend->cgroup_fd);
	g_free(backend);
}

static const struct backend_ops ops = {
	.start = start,
	.wait = wait_for_events,
	.collect = collect,
	.stop = stop,
	.free = free_backend,
	.count_running = count_running,
	.update = update,
	.drain = drain,
	.read_totals = read_totals,
	.set_rate_divisor = set_rate_divisor,
	.resend = resend,
	.resend_all_stacks = resend_all_stacks,
	.list_threads = list_threads,
	.read_threads = read_threads,
	.set_min_wait = set_min_wait,
	.has_kernel_stacks = true,
};

static bool load(struct bpf_backend *backend, GError **error)
{
	const struct backend_config *config = backend->context.config;

	if (config->target.cgroup) {
		backend->cgroup_fd = cgroup_open(config->target.cgroup, error);
		if (backend->cgroup_fd < 0)
			return false;
	}
	if (!bpf_check_support(error))
		return false;
	backend->loader = bpf_loader_load(config, backend->cgroup_fd, error);
	if (!backend->loader)
		return false;
	backend->sideband = sideband_new(error);
	if (!backend->sideband && error && (*error)->code != G_FILE_ERROR_MFILE)
		(*error)->domain = BPF_UNUSABLE;
	return backend->sideband;
}

static bool attach(struct bpf_backend *backend, GError **error)
{
	const struct backend_context *context = &backend->context;
	const struct backend_config *config = context->config;

	backend->perf_events = perf_events_new(config, backend->loader, backend->sideband, error);
	if (!backend->perf_events)
		return false;
	if (config->event && event_is_in_file(config->event)) {
		backend->event_uprobes = event_uprobes_new(context, backend->loader, error);
		if (!backend->event_uprobes)
			return false;
	}
	if (config->features & (FEATURE_USDT | FEATURE_HEAP))
		backend->probes = probes_new(backend->loader);
	if (config->features & FEATURE_WAITS)
		backend->thread_times = thread_times_reader_new(context, backend->loader);
	backend->sync = process_sync_new(context, backend->loader, backend->sideband);
	if (!adoption_run(&config->target, backend->sideband, backend->sync, error))
		return false;
	backend->reader = ring_reader_new(context, backend->loader, backend->sync, error);
	return backend->reader;
}

struct backend bpf_backend_open(const struct backend_context *context, GError **error)
{
	struct bpf_backend *backend = g_new(struct bpf_backend, 1);

	*backend = (struct bpf_backend){ .context = *context, .cgroup_fd = -1 };
	if (load(backend, error) && attach(backend, error))
		return (struct backend){
			&ops, backend, { backend->probes ? &probes_ops : NULL, backend->probes }
		};
	free_backend(backend);
	return (struct backend){ 0 };
}
