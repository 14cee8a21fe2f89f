#include "backend/bpf/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "backend/bpf/adoption.h"
#include "backend/bpf/attach/event_uprobes.h"
#include "backend/bpf/attach/perf_events.h"
#include "backend/bpf/attach/probe_events.h"
#include "backend/bpf/maps/totals.h"
#include "base/clock.h"
#include "base/file/cgroup.h"
#include "base/priority.h"
#include "base/procfs.h"
#include "mode/dump.h"
#include "mode/off_cpu.h"
#include "recording/transform/period.h"

/* Collecting visits every bucket of two tables, so it is put off while nothing calls for it. */
#define COLLECT_POSTPONED_MAX 8
/* About what an interrupt or a probe costs, outside the time that a program can measure. */
#define EVENT_NS 6000

struct capture {
	struct driver driver; /* first, so that its functions can find the rest */
	const struct capture_options *options;
	struct recording *recording;
	int cgroup_fd;
	struct bpf_loader *loader;
	struct sideband *sideband;
	struct subjects *subjects;
	struct kernel_names *kernel_names;
	struct symbolizer *symbolizer;
	struct collector *collector;
	struct perf_events *perf_events;
	struct event_uprobes *event_uprobes; /* NULL unless they are wanted */
	struct waits *waits; /* the same */
	struct probe_events *probe_events; /* the same */
	bool has_had_target;
	bool has_checked_names;
	u64 next_tick_ns; /* of a timeline */
	u64 start_ns;
	u64 next_collect_ns;
	struct totals totals;
	unsigned int postponed;
};

static bool open_cgroup(struct capture *capture, GError **error)
{
	const char *path = capture->options->cgroup;

	if (path)
		capture->cgroup_fd = cgroup_open(path, error);
	return !path || capture->cgroup_fd >= 0;
}

static bool attach(struct capture *capture, GError **error)
{
	const struct capture_options *options = capture->options;

	capture->loader = bpf_loader_load(options, capture->cgroup_fd, error);
	capture->sideband = capture->loader ? sideband_new(error) : NULL;
	if (capture->loader && !capture->sideband && error && (*error)->code != G_FILE_ERROR_MFILE)
		(*error)->domain = BPF_UNUSABLE;
	capture->perf_events = capture->sideband ? perf_events_new(options, capture->loader,
								   capture->sideband, error)
						 : NULL;
	if (!capture->perf_events)
		return false;
	if (options->event && event_is_in_file(options->event)) {
		capture->event_uprobes = event_uprobes_new(options, capture->loader, error);
		if (!capture->event_uprobes)
			return false;
	}
	capture->totals = (struct totals){ options, capture->loader, capture->recording };
	capture->subjects =
		subjects_new(options, capture->loader, capture->sideband, capture->recording);
	return adoption_run(options, capture->sideband, capture->subjects, error);
}

static void check_kernel_names(struct capture *capture)
{
	if (!capture->kernel_names || capture->has_checked_names)
		return;
	capture->has_checked_names = true;
	if (kernel_names_are_hidden(capture->kernel_names))
		capture->options->notice(
			"the kernel hides its addresses, so kernel frames have no names\n"
			"They need CAP_SYSLOG, and kernel.kptr_restrict below 2.");
}

static bool set_up(struct capture *capture, GError **error)
{
	const struct capture_options *options = capture->options;

	if (!open_cgroup(capture, error) || !bpf_check_support(error))
		return false;
	driver_raise_file_limit();

	/*
	 * The kernel is about as slow to list its symbols as to verify our programs. Only the
	 * samples of a running process gain by starting first, and can wait for their names. A
	 * profile of the whole machine would show the listing itself.
	 */
	bool names_first =
		!options->pids || options->held || options->waits || options->dump || options->heap;

	if (options->kernel_stacks || options->wakers)
		capture->kernel_names = kernel_names_new();
	if (capture->kernel_names && names_first)
		kernel_names_begin_loading(capture->kernel_names);
	if (!attach(capture, error))
		return false;
	if (names_first)
		check_kernel_names(capture);

	/* Script paths are shown relative to where the target runs. */
	g_autofree char *directory =
		options->pids && options->pids->len
			? procfs_directory(g_array_index(options->pids, pid_t, 0))
			: NULL;

	capture->symbolizer =
		symbolizer_new(capture->recording, options, capture->kernel_names, directory);
	capture->collector = collector_new(options, capture->loader, capture->subjects,
					   capture->symbolizer, capture->recording, error);
	if (capture->collector && (options->probe_events || options->heap))
		capture->probe_events = probe_events_new(capture->loader, capture->subjects,
							 capture->collector, capture->recording);
	return capture->collector;
}

static void describe_counts(const struct capture_options *options, struct recording *recording)
{
	struct metadata *metadata = &recording->metadata;
	const struct event *event = options->event;
	g_autofree char *argument =
		event ? g_strdup_printf("arg%d units", event->weight_argument) : NULL;

	metadata->period_ns = options->dump ? 0 : options->period_ns;
	if (options->waits == WAITS_AS_SAMPLES) {
		metadata->unit = options->period_ns ? "wall microseconds" : "off-cpu microseconds";
		metadata->period_ns = 1000;
	} else if (event) {
		metadata->unit = event->weight_argument < 0 ? "events"
							    : recording_string(recording, argument);
	}
}

static void capture_free(struct driver *driver)
{
	struct capture *capture = (struct capture *)driver;

	probe_events_free(capture->probe_events);
	waits_free(capture->waits);
	event_uprobes_free(capture->event_uprobes);
	perf_events_free(capture->perf_events);
	collector_free(capture->collector);
	symbolizer_free(capture->symbolizer);
	kernel_names_free(capture->kernel_names);
	subjects_free(capture->subjects);
	bpf_loader_free(capture->loader);
	g_clear_pointer(&capture->sideband, sideband_free);
	if (capture->cgroup_fd >= 0)
		close(capture->cgroup_fd);
	g_free(capture);
}

static void follow_image(const struct image *image, void *pointer)
{
	struct capture *capture = pointer;
	enum capture_loss loss = event_uprobes_follow(capture->event_uprobes, image);

	/* Before the start, nothing is late. */
	if (capture->start_ns || loss != EVENTS_PROBED_LATE)
		losses_add(capture->recording, loss, 1);
}

static void greet_newcomers(struct capture *capture)
{
	g_autoptr(GArray) pids = subjects_take_newcomers(capture->subjects);

	for (guint index = 0; index < pids->len; index++)
		capture->has_had_target |= g_array_index(pids, pid_t, index) != 0;
	if (capture->event_uprobes)
		subjects_for_each_image(capture->subjects, follow_image, capture);
}

static void capture_start(struct driver *driver)
{
	struct capture *capture = (struct capture *)driver;
	const struct capture_options *options = capture->options;

	greet_newcomers(capture);
	/* Before the priority is raised, which its thread would inherit. */
	if (capture->kernel_names)
		kernel_names_begin_loading(capture->kernel_names);
	/* A new process's samples are walked twice, or lack script frames, until we have had a
	 * turn. */
	priority_raise();
	subjects_update(capture->subjects);
	capture->start_ns = clock_now_ns();
	capture->recording->metadata.start_unix_ns = g_get_real_time() * 1000;
	capture->next_collect_ns = capture->start_ns + COLLECT_INTERVAL_NS;
	capture->next_tick_ns =
		options->interval_ns ? capture->start_ns + options->interval_ns : UINT64_MAX;
	bpf_loader_start(capture->loader, capture->start_ns);
	perf_events_start(capture->perf_events);
	if (options->waits)
		capture->waits =
			waits_new(options, capture->loader, capture->subjects, capture->symbolizer,
				  capture->collector, capture->recording, capture->start_ns);
}

static void settle(struct capture *capture)
{
	totals_record(&capture->totals);
	timeline_settle(&capture->recording->timeline);
	/* Without time, samples go on merging, so that memory does not grow with the duration. */
	if (capture->options->slice_ns)
		recording_settle_samples(capture->recording);
}

static bool collect(struct capture *capture)
{
	g_autoptr(GArray) renamed = symbolizer_update(capture->symbolizer);
	u64 counted = totals_counted_since(&capture->totals), now_ns = clock_now_ns();

	for (guint index = 0; index < renamed->len; index++)
		subjects_forget_stacks(capture->subjects, g_array_index(renamed, pid_t, index));
	capture->next_collect_ns = now_ns + COLLECT_INTERVAL_NS;
	if (capture->kernel_names && kernel_names_are_loaded(capture->kernel_names))
		check_kernel_names(capture);
	if (capture->probe_events)
		losses_add(capture->recording, EVENTS_PROBED_AGAIN,
			   probe_events_renew(capture->probe_events));
	else if (capture->event_uprobes)
		losses_add(capture->recording, EVENTS_PROBED_AGAIN,
			   event_uprobes_renew(capture->event_uprobes, capture->loader));
	if (capture->waits && !capture->options->interval_ns)
		waits_tick(capture->waits);
	else if (capture->options->interval_ns > COLLECT_INTERVAL_NS)
		waits_make_room(capture->waits);
	if (!capture->options->slice_ns && !capture->waits &&
	    !subjects_have_churned(capture->subjects) &&
	    counted < capture->options->count_slots / 2 &&
	    capture->postponed++ < COLLECT_POSTPONED_MAX)
		return false;
	capture->postponed = 0;
	collector_take_counts(capture->collector, false);
	subjects_sweep(capture->subjects);
	if (capture->event_uprobes)
		event_uprobes_sweep(capture->event_uprobes);
	capture->recording->metadata.duration_ns = clock_now_ns() - capture->start_ns;
	settle(capture);
	return true;
}

static bool capture_step(struct driver *driver, const int *fds, size_t fd_count, uint64_t until_ns)
{
	struct capture *capture = (struct capture *)driver;
	const int own[] = { sideband_fd(capture->sideband), collector_fd(capture->collector) };

	driver_wait(own, G_N_ELEMENTS(own), fds, fd_count,
		    MIN(until_ns, MIN(capture->next_collect_ns, capture->next_tick_ns)));

	u64 now_ns = clock_now_ns();

	if (now_ns >= capture->next_tick_ns) {
		u64 interval_ns = capture->options->interval_ns;

		/* An interval that we were too late for is part of the one before. */
		capture->next_tick_ns +=
			((now_ns - capture->next_tick_ns) / interval_ns + 1) * interval_ns;
		waits_tick(capture->waits);
	}
	subjects_update(capture->subjects);
	greet_newcomers(capture);
	collector_take_records(capture->collector);
	return clock_now_ns() >= capture->next_collect_ns && collect(capture);
}

static char *capture_describe_progress(const struct driver *driver)
{
	const struct capture *capture = (const struct capture *)driver;

	uint64_t taken = bpf_loader_totals(capture->loader).taken +
			 (capture->waits ? waits_taken(capture->waits) : 0);

	return g_strdup_printf("%" PRIu64 " %s", taken, capture->recording->metadata.unit);
}

static void capture_stop(struct driver *driver)
{
	struct capture *capture = (struct capture *)driver;
	struct metadata *metadata = &capture->recording->metadata;

	if (capture->waits)
		waits_stop(capture->waits);
	metadata->duration_ns = clock_now_ns() - capture->start_ns;
	perf_events_stop(capture->perf_events);
	bpf_loader_stop(capture->loader);
	priority_restore();
	subjects_update(capture->subjects);
	collector_take_counts(capture->collector, true);
	check_kernel_names(capture);
	settle(capture);
	losses_add(capture->recording, EVENTS_SKIPPED, bpf_loader_misses(capture->loader));
	if (!capture->options->dump)
		metadata->taken = totals_taken(&capture->totals) +
				  (capture->waits ? waits_taken(capture->waits) : 0);
}

static unsigned int capture_dump(struct driver *driver)
{
	struct capture *capture = (struct capture *)driver;

	subjects_update(capture->subjects);
	return dumper_run(capture->loader, capture->collector, capture->recording);
}

static bool capture_has_had_target(const struct driver *driver)
{
	const struct capture *capture = (const struct capture *)driver;

	return capture->has_had_target;
}

static void capture_finish(struct driver *driver)
{
	struct capture *capture = (struct capture *)driver;

	symbolizer_finish(capture->symbolizer);
	capture->recording->metadata.complete = true;
}

static unsigned int capture_count_running(const struct driver *driver)
{
	const struct capture *capture = (const struct capture *)driver;

	return subjects_count_running(capture->subjects);
}

static void capture_flush(struct driver *driver)
{
	struct capture *capture = (struct capture *)driver;

	/* collect() drops the names of unmapped JIT code, so waiting samples are named first. */
	collector_take_records(capture->collector);
	if (capture->waits)
		waits_refresh_stacks(capture->waits);
	/* The kernel describes each stack anew, so that we may forget those that do not come again.
	 */
	subjects_age_stacks(capture->subjects);
	memset(capture->loader->known_stacks, 0, capture->options->stack_slots * sizeof(u64));
	capture->postponed = COLLECT_POSTPONED_MAX;
	collect(capture);
}

static void capture_renew(struct driver *driver, struct compaction *compaction)
{
	struct capture *capture = (struct capture *)driver;

	/* Only a period starts from an empty recording. top keeps its totals. */
	if (!capture->recording->reported && !capture->recording->metadata.filtered_out)
		totals_renew(&capture->totals);
	subjects_keep_stacks(capture->subjects, compaction);
	if (capture->waits)
		waits_keep_stacks(capture->waits, compaction);
}

static void capture_thin(struct driver *driver, unsigned int factor)
{
	struct capture *capture = (struct capture *)driver;

	perf_events_set_period(capture->perf_events, capture->options->period_ns * factor);
	bpf_loader_set_thinning(capture->loader, factor);
}

static uint64_t capture_spent_in_kernel_ns(const struct driver *driver)
{
	struct cpu_counters totals = bpf_loader_totals(((const struct capture *)driver)->loader);

	return totals.spent_ns + totals.finished * EVENT_NS;
}

struct probe_events *capture_probe_events(struct driver *driver)
{
	return ((struct capture *)driver)->probe_events;
}

const struct image *capture_image(struct driver *driver, pid_t pid)
{
	struct subjects *subjects = ((struct capture *)driver)->subjects;

	subjects_update(subjects);
	return subjects_image(subjects, pid);
}

void capture_for_each_image(struct driver *driver, image_callback *callback, void *context)
{
	subjects_for_each_image(((struct capture *)driver)->subjects, callback, context);
}

struct driver *capture_new(const struct capture_options *options, struct recording *recording,
			   GError **error)
{
	struct capture *capture = g_new(struct capture, 1);

	*capture = (struct capture){
		.driver = { capture_start, capture_step, capture_describe_progress,
			    capture_has_had_target, capture_count_running, capture_stop,
			    capture_finish, capture_free, capture_dump, capture_flush,
			    capture_renew, capture_thin, capture_spent_in_kernel_ns },
		.options = options,
		.recording = recording,
		.cgroup_fd = -1
	};
	describe_counts(options, recording);
	recording->metadata.slice_ns = options->slice_ns;
	if (set_up(capture, error))
		return &capture->driver;
	capture_free(&capture->driver);
	return NULL;
}
