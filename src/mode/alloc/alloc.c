#include "mode/alloc/alloc.h"

#include <errno.h>

#include "backend/bpf/backend.h"
#include "backend/ptrace/backend.h"
#include "base/clock.h"
#include "base/procfs.h"
#include "mode/alloc/allocation_tracker.h"
#include "mode/alloc/shims.h"
#include "recording/heap.h"
#include "recording/losses.h"
#include "session/backend_choice.h"

#define TICK_NS (100 * NS_PER_MS)
#define RING_BYTES (16U << 20)

struct heap_driver {
	struct driver driver; /* first, so that its functions can find the rest */
	const struct heap_options *options;
	struct recording *recording;
	struct capture_options capture_options;
	struct driver *capture;
	struct allocators *allocators;
	struct shims *shims; /* NULL without a shim */
	struct allocation_tracker *tracker;
	uint64_t next_tick_ns;
};

static void follow_late(const struct image *image, void *pointer)
{
	struct heap_driver *heap = pointer;

	/* Until its exec, a launched command is a copy of ours. */
	if ((image->start_ns || !heap->capture_options.held) &&
	    !allocators_follow(heap->allocators, image, true))
		losses_add(heap->recording, EVENTS_UNPROBED, 1);
}

static void heap_start(struct driver *driver)
{
	struct heap_driver *heap = (struct heap_driver *)driver;
	struct probe_events *probe_events =
		heap->allocators ? capture_probe_events(heap->capture) : NULL;
	uint64_t now_ns = clock_now_ns();

	heap->tracker = allocation_tracker_new(heap->options, probe_events, heap->allocators,
					       heap->recording, now_ns);
	if (probe_events)
		probe_events_listen(probe_events, allocation_tracker_take, heap->tracker);
	else
		sampler_listen(heap->capture, allocation_tracker_take, heap->tracker);
	if (!heap->capture_options.held)
		capture_for_each_image(heap->capture, allocation_tracker_add_process,
				       heap->tracker);
	heap->next_tick_ns = now_ns;
	heap->capture->start(heap->capture);
}

/* One whose id a new process has taken must go first. Any other may have yet to be greeted. */
static void forget_exited(struct heap_driver *heap, const GArray *exits, bool reused)
{
	for (guint index = 0; index < exits->len; index++) {
		const struct record_header *end =
			&g_array_index(exits, struct record_header, index);
		const struct image *image =
			heap->allocators ? capture_image(heap->capture, (pid_t)end->pid) : NULL;
		/* Without BPF, an exec is an end too. */
		bool has_successor = heap->allocators ? image && image->start_ns > end->time_ns
						      : !procfs_is_ending((pid_t)end->pid);

		if (reused != has_successor)
			continue;
		if (heap->allocators)
			allocators_forget(heap->allocators, (pid_t)end->pid);
		if (heap->shims)
			shims_forget(heap->shims, (pid_t)end->pid);
	}
}

static bool heap_step(struct driver *driver, const int *fds, size_t fd_count, uint64_t until_ns)
{
	struct heap_driver *heap = (struct heap_driver *)driver;
	g_autofree int *all = g_new(int, fd_count + 1);

	all[0] = heap->shims ? shims_fd(heap->shims) : -1;
	memcpy(all + 1, fds, fd_count * sizeof(*fds));

	bool is_new = heap->capture->step(heap->capture, all, fd_count + 1,
					  MIN(until_ns, heap->next_tick_ns));
	g_autoptr(GArray) exits = allocation_tracker_take_exits(heap->tracker);

	forget_exited(heap, exits, true);
	if (heap->shims)
		shims_greet(heap->shims);
	if (heap->allocators)
		capture_for_each_image(heap->capture, follow_late, heap);
	forget_exited(heap, exits, false);
	if (is_new && heap->shims)
		shims_sweep(heap->shims);
	if (is_new && heap->allocators)
		allocators_sweep(heap->allocators, heap->capture);
	if (clock_now_ns() >= heap->next_tick_ns) {
		if (heap->shims)
			shims_refresh(heap->shims);
		allocation_tracker_tick(heap->tracker);
		heap->next_tick_ns = clock_now_ns() + TICK_NS;
	}
	/* What is written to the file must not be merged later. */
	if (is_new && heap->recording->metadata.slice_ns)
		recording_settle_samples(heap->recording);
	return is_new;
}

static char *heap_describe_progress(const struct driver *driver)
{
	return heap_describe_totals(((const struct heap_driver *)driver)->recording);
}

static bool heap_has_had_target(const struct driver *driver)
{
	const struct driver *capture = ((const struct heap_driver *)driver)->capture;

	return capture->has_had_target(capture);
}

static unsigned int heap_count_running(const struct driver *driver)
{
	const struct driver *capture = ((const struct heap_driver *)driver)->capture;

	return capture->count_running(capture);
}

static void heap_stop(struct driver *driver)
{
	struct heap_driver *heap = (struct heap_driver *)driver;

	heap->capture->stop(heap->capture);
	if (heap->allocators) {
		if (heap->shims)
			shims_greet(heap->shims);
		capture_for_each_image(heap->capture, follow_late, heap);
		allocators_finish(heap->allocators);
	}
	g_clear_pointer(&heap->shims, shims_free);
	allocation_tracker_finish(heap->tracker, true);
	recording_settle_samples(heap->recording);
	heap->recording->metadata.taken = heap->recording->reported;
}

static void heap_flush(struct driver *driver)
{
	struct heap_driver *heap = (struct heap_driver *)driver;

	heap->capture->flush(heap->capture);
	if (heap->shims)
		shims_take_losses(heap->shims);
	allocation_tracker_finish(heap->tracker, false);
}

static void heap_renew(struct driver *driver, struct compaction *compaction)
{
	struct heap_driver *heap = (struct heap_driver *)driver;

	heap->capture->renew(heap->capture, compaction);
	allocation_tracker_renew(heap->tracker, compaction);
}

static void heap_thin(struct driver *driver, unsigned int factor)
{
	shims_thin(((struct heap_driver *)driver)->shims, g_bit_storage(factor) - 1);
}

static uint64_t heap_spent_in_kernel_ns(const struct driver *driver)
{
	const struct driver *capture = ((const struct heap_driver *)driver)->capture;

	return capture->spent_in_kernel_ns(capture);
}

static void heap_finish(struct driver *driver)
{
	struct driver *capture = ((struct heap_driver *)driver)->capture;

	capture->finish(capture);
}

static void heap_free(struct driver *driver)
{
	struct heap_driver *heap = (struct heap_driver *)driver;

	shims_free(heap->shims);
	allocation_tracker_free(heap->tracker);
	allocators_free(heap->allocators);
	if (heap->capture)
		heap->capture->free(heap->capture);
	g_free(heap);
}

static void list_image(const struct image *image, void *pids)
{
	g_array_append_val(pids, image->pid);
}

/* A process that was named must be followed. Any other that cannot be injected into is probed. */
static bool join(struct heap_driver *heap, pid_t pid, GError **error)
{
	bool is_named =
		heap->capture_options.pids && procfs_list_has(heap->capture_options.pids, pid);

	if (heap->shims && !shims_inject(heap->shims, pid, is_named ? error : NULL) && is_named)
		return false;

	const struct image *image = capture_image(heap->capture, pid);

	if (!image || allocators_follow(heap->allocators, image, false))
		return true;
	if (is_named)
		allocators_explain(pid, error);
	else
		losses_add(heap->recording, EVENTS_UNPROBED, 1);
	return !is_named;
}

static bool set_up(struct heap_driver *heap, GError **error)
{
	const struct heap_options *options = heap->options;
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));

	heap->capture = backend_open(&heap->capture_options, heap->recording, error);
	if (!heap->capture)
		return false;
	if (heap->capture_options.backend == BACKEND_BPF)
		heap->allocators = allocators_new(options, capture_probe_events(heap->capture),
						  heap->recording);
	if (options->shim.shim_path &&
	    !(heap->shims =
		      shims_new(options, heap->capture, heap->allocators, heap->recording, error)))
		return false;
	if (heap->capture_options.held)
		return !heap->allocators || allocators_foresee(heap->allocators, error);
	capture_for_each_image(heap->capture, list_image, pids);
	for (guint index = 0; index < pids->len; index++)
		if (!join(heap, g_array_index(pids, pid_t, index), error))
			return false;
	return true;
}

struct driver *heap_driver_new(const struct heap_options *options, struct recording *recording,
			       GError **error)
{
	struct heap_driver *heap = g_new(struct heap_driver, 1);

	*heap = (struct heap_driver){ { heap_start, heap_step, heap_describe_progress,
					heap_has_had_target, heap_count_running, heap_stop,
					heap_finish, heap_free, NULL, heap_flush, heap_renew,
					heap_thin, heap_spent_in_kernel_ns },
				      options,
				      recording,
				      *options->shim.target };
	heap->capture_options.heap = heap->capture_options.user_stacks = true;
	heap->capture_options.kernel_stacks = false;
	heap->capture_options.sample_bytes = options->shim.sample_bytes;
	heap->capture_options.slice_ns = heap->capture_options.slice_ns ? TICK_NS : 0;
	heap->capture_options.count_slots = 1;
	heap->capture_options.ring_bytes = heap->capture_options.ring_bytes ?: RING_BYTES;
	recording->metadata.sample_bytes = options->shim.sample_bytes;
	if (set_up(heap, error))
		return &heap->driver;
	heap_free(&heap->driver);
	return NULL;
}
