#include "capture/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "capture/collector.h"
#include "capture/losses.h"
#include "process/clock.h"
#include "process/procfs.h"

/* With the time that it takes, a recording's file is still committed every second. */
#define COLLECT_INTERVAL_NS (900 * NS_PER_MS)
/* Collecting visits every bucket of two tables, so it is put off while nothing calls for it. */
#define COLLECT_POSTPONED_MAX 8
/* A new process's samples are walked twice, or lack script frames, until we have had a turn. */
#define CAPTURE_NICENESS (-20)
/* Children can start while we list them, and in a busy server never stop doing so. */
#define DESCENDANT_ROUNDS_MAX 5

struct capture {
	const struct capture_options *options;
	struct recording *recording;
	int cgroup_fd;
	struct probes *probes;
	struct sideband *sideband;
	struct subjects *subjects;
	struct kernel_names *kernel_names;
	struct namer *namer;
	struct collector *collector;
	int niceness;
	u64 start_ns;
	u64 next_collect_ns;
	struct cpu_counters recorded; /* the totals that the recording has */
	unsigned int postponed;
};

static bool open_cgroup(struct capture *capture, GError **error)
{
	const char *path = capture->options->cgroup;
	struct statfs status;

	if (!path)
		return true;
	capture->cgroup_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (capture->cgroup_fd >= 0 && fstatfs(capture->cgroup_fd, &status) == 0 &&
	    status.f_type == CGROUP2_SUPER_MAGIC)
		return true;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
		    "cannot use cgroup %s: %s\n"
		    "Give a directory of the cgroup2 mount, such as /sys/fs/cgroup/system.slice.",
		    path,
		    capture->cgroup_fd < 0 ? g_strerror(errno) : "it is not a version 2 cgroup");
	return false;
}

static bool adopt_processes(struct capture *capture, GError **error)
{
	const struct capture_options *options = capture->options;
	g_autoptr(GArray) pids = g_array_copy((GArray *)options->pids);
	guint named = pids->len, adopted = 0, rounds = 0;

	/* A process that we have adopted passes that on, so only the latest can have unseen
	 * children. */
	do {
		g_autoptr(GArray) fresh = g_array_new(false, false, sizeof(pid_t));

		g_array_append_vals(fresh, &g_array_index(pids, pid_t, adopted),
				    pids->len - adopted);
		if (!sideband_watch_processes(capture->sideband, fresh, error))
			return false;
		for (; adopted < pids->len; adopted++) {
			pid_t pid = g_array_index(pids, pid_t, adopted);

			if (pid == getpid() && adopted >= named)
				continue;
			if (!subjects_adopt(capture->subjects, pid, options->held) &&
			    adopted < named && errno != ESRCH) {
				g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
					    "cannot read the mappings of process %d: %s\n"
					    "Run transect with sudo, or as root.",
					    pid, g_strerror(errno));
				return false;
			}
		}
		if (options->children && !options->held)
			procfs_add_descendants(pids);
	} while (adopted < pids->len && ++rounds < DESCENDANT_ROUNDS_MAX);
	return true;
}

static bool adopt_everything(struct capture *capture, GError **error)
{
	const char *cgroup = capture->options->cgroup;

	if (!sideband_watch_machine(capture->sideband, error))
		return false;

	g_autoptr(GArray) pids = cgroup ? procfs_cgroup_processes(cgroup) : procfs_processes();

	for (guint index = 0; index < pids->len; index++)
		subjects_adopt(capture->subjects, g_array_index(pids, pid_t, index), false);
	return true;
}

static bool attach(struct capture *capture, GError **error)
{
	const struct capture_options *options = capture->options;

	capture->probes = probes_load(options, capture->cgroup_fd, error);
	capture->sideband = capture->probes ? sideband_new(error) : NULL;
	if (!capture->sideband ||
	    !probes_open_timers(capture->probes, options, capture->sideband, error))
		return false;
	capture->subjects =
		subjects_new(options, capture->probes, capture->sideband, capture->recording);
	return options->pids ? adopt_processes(capture, error) : adopt_everything(capture, error);
}

static void *load_kernel_names(void *unused)
{
	return kernel_names_load();
}

/* Script paths are shown relative to where the target runs. */
static char *target_directory(const struct capture_options *options)
{
	if (!options->pids)
		return NULL;

	g_autofree char *link =
		g_strdup_printf("/proc/%d/cwd", g_array_index(options->pids, pid_t, 0));

	return g_file_read_link(link, NULL);
}

static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static bool set_up(struct capture *capture, GError **error)
{
	const struct capture_options *options = capture->options;

	if (!open_cgroup(capture, error) || !probes_check_support(error))
		return false;
	raise_file_limit();

	/* The kernel is about as slow to list its symbols as to verify our programs. */
	GThread *loader =
		options->kernel_stacks ? g_thread_new("kallsyms", load_kernel_names, NULL) : NULL;
	bool attached = attach(capture, error);

	capture->kernel_names = loader ? g_thread_join(loader) : NULL;
	if (!attached)
		return false;
	if (loader && kernel_names_are_hidden(capture->kernel_names))
		options->notice("the kernel hides its addresses, so kernel frames have no names\n"
				"They need CAP_SYSLOG, and kernel.kptr_restrict below 2.");

	g_autofree char *directory = target_directory(options);

	capture->namer = namer_new(capture->recording, options, capture->kernel_names, directory);
	capture->collector = collector_new(options, capture->probes, capture->subjects,
					   capture->namer, capture->recording, error);
	return capture->collector;
}

struct capture *capture_new(const struct capture_options *options, struct recording *recording,
			    GError **error)
{
	struct capture *capture = g_new(struct capture, 1);

	*capture = (struct capture){ .options = options, .recording = recording, .cgroup_fd = -1 };
	recording->about.period_ns = options->period_ns;
	recording->about.slice_ns = options->slice_ns;
	if (!set_up(capture, error))
		g_clear_pointer(&capture, capture_free);
	return capture;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	collector_free(capture->collector);
	namer_free(capture->namer);
	kernel_names_free(capture->kernel_names);
	subjects_free(capture->subjects);
	probes_free(capture->probes);
	g_clear_pointer(&capture->sideband, sideband_free);
	if (capture->cgroup_fd >= 0)
		close(capture->cgroup_fd);
	g_free(capture);
}

void capture_start(struct capture *capture)
{
	capture->niceness = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, 0, CAPTURE_NICENESS);
	subjects_update(capture->subjects);
	capture->start_ns = clock_now_ns();
	capture->recording->about.start_unix_ns = g_get_real_time() * 1000;
	capture->next_collect_ns = capture->start_ns + COLLECT_INTERVAL_NS;
	probes_start(capture->probes, capture->start_ns);
}

static void record_totals(struct capture *capture)
{
	struct cpu_counters totals = probes_totals(capture->probes);
	struct recording *recording = capture->recording;

	losses_add(recording, LOST_NO_ROOM, totals.dropped - capture->recorded.dropped);
	losses_add(recording, EVENTS_DOUBTFUL, totals.doubtful - capture->recorded.doubtful);
	losses_add(recording, EVENTS_UNFOLLOWED, totals.unfollowed - capture->recorded.unfollowed);
	capture->recorded = totals;
	/* While the timers run, the kernel's totals are ahead of what we have. */
	recording->about.taken =
		recording->reported + recording_loss_total(recording, LOSS_DROPPED);
	recording->about.counted_in_kernel = MIN(totals.counted, recording->about.taken);
	/* Without time, samples go on merging, so that memory does not grow with the duration. */
	if (capture->options->slice_ns)
		recording_settle_samples(recording);
}

static bool collect(struct capture *capture)
{
	g_autoptr(GArray) renamed = namer_update(capture->namer);
	u64 counted = probes_totals(capture->probes).counted, now_ns = clock_now_ns();

	for (guint index = 0; index < renamed->len; index++)
		subjects_forget_stacks(capture->subjects, g_array_index(renamed, pid_t, index));
	capture->next_collect_ns = now_ns + COLLECT_INTERVAL_NS;
	if (!capture->options->slice_ns && !subjects_have_churned(capture->subjects) &&
	    counted - capture->recorded.counted < capture->options->count_slots / 2 &&
	    capture->postponed++ < COLLECT_POSTPONED_MAX)
		return false;
	capture->postponed = 0;
	collector_take_counts(capture->collector, false);
	subjects_sweep(capture->subjects);
	capture->recording->about.duration_ns = clock_now_ns() - capture->start_ns;
	record_totals(capture);
	return true;
}

bool capture_step(struct capture *capture, const int *fds, size_t fd_count, uint64_t until_ns)
{
	g_autofree struct pollfd *polled = g_new0(struct pollfd, fd_count + 2);
	u64 now_ns = clock_now_ns();

	polled[0] = (struct pollfd){ .fd = sideband_fd(capture->sideband), .events = POLLIN };
	polled[1] = (struct pollfd){ .fd = collector_fd(capture->collector), .events = POLLIN };
	for (size_t index = 0; index < fd_count; index++)
		polled[index + 2] = (struct pollfd){ .fd = fds[index], .events = POLLIN };
	until_ns = MAX(now_ns, MIN(until_ns, capture->next_collect_ns));
	poll(polled, fd_count + 2, (int)((until_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS));

	subjects_update(capture->subjects);
	collector_take_records(capture->collector);
	return clock_now_ns() >= capture->next_collect_ns && collect(capture);
}

uint64_t capture_samples_taken(const struct capture *capture)
{
	return probes_totals(capture->probes).taken;
}

void capture_stop(struct capture *capture)
{
	struct about *about = &capture->recording->about;

	about->duration_ns = clock_now_ns() - capture->start_ns;
	probes_stop(capture->probes);
	setpriority(PRIO_PROCESS, 0, capture->niceness);
	subjects_update(capture->subjects);
	collector_take_counts(capture->collector, true);
	record_totals(capture);
	about->taken = capture->recorded.taken;
}

void capture_finish(struct capture *capture)
{
	namer_finish(capture->namer);
	capture->recording->about.complete = true;
}

unsigned int capture_count_running(const struct capture *capture)
{
	return subjects_count_running(capture->subjects);
}
