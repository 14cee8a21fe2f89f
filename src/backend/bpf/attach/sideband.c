#include "backend/bpf/attach/sideband.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"

#define RING_DATA_BYTES (256UL * 1024)
/* A thread needs an event for each CPU. Beyond this many, CPU-wide events are cheaper. */
#define THREAD_EVENTS_MAX 8192
/* Threads can start while we list them. */
#define THREAD_LIST_ROUNDS_MAX 8

struct ring {
	int fd;
	int cpu;
	struct perf_event_mmap_page *page;
};

struct sideband {
	GArray *rings;
	GArray *event_fds; /* those of the rings come first */
	GPtrArray *pending; /* whole records, read but not yet delivered */
	int epoll_fd;
};

struct task_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
};

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, inode_generation;
	uint32_t protection, flags;
	char path[];
};

static bool fail(GError **error, const char *action)
{
	int code = errno;

	g_set_error(
		error, G_FILE_ERROR, g_file_error_from_errno(code),
		"cannot %s: %s\nRun transect with sudo. With kernel.perf_event_paranoid above 2, "
		"CAP_PERFMON is not enough.",
		action, g_strerror(code));
	return false;
}

static int open_event(struct perf_event_attr *attributes, pid_t pid, int cpu)
{
	attributes->size = sizeof(*attributes);
	/* Every record then ends with its time. */
	attributes->sample_type = PERF_SAMPLE_TIME;
	attributes->sample_id_all = true;
	attributes->use_clockid = true;
	attributes->clockid = CLOCK_MONOTONIC;
	return (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static size_t ring_mapped_bytes(void)
{
	return getpagesize() + RING_DATA_BYTES;
}

/* A ring belongs to a dummy event on transect itself, so that it outlives any target. */
static bool add_ring(struct sideband *sideband, int cpu, GError **error)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_DUMMY,
					      .disabled = true,
					      .watermark = true,
					      .wakeup_watermark = 1 };
	struct epoll_event interest = { .events = EPOLLIN };
	struct ring ring = { .fd = open_event(&attributes, 0, cpu), .cpu = cpu };

	if (ring.fd < 0)
		return fail(error, "open a perf event");
	g_array_append_val(sideband->event_fds, ring.fd);
	ring.page = mmap(NULL, ring_mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
	if (ring.page == MAP_FAILED)
		return fail(error, "map a perf buffer");
	g_array_append_val(sideband->rings, ring);
	return epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, ring.fd, &interest) == 0 ||
	       fail(error, "poll a perf buffer");
}

struct sideband *sideband_new(GError **error)
{
	g_autoptr(GArray) cpus = procfs_online_cpus();
	struct sideband *sideband = g_new0(struct sideband, 1);

	sideband->rings = g_array_new(false, false, sizeof(struct ring));
	sideband->event_fds = g_array_new(false, false, sizeof(int));
	sideband->pending = g_ptr_array_new_with_free_func(g_free);
	sideband->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	for (guint index = 0; index < cpus->len; index++) {
		if (!add_ring(sideband, g_array_index(cpus, int, index), error)) {
			sideband_free(sideband);
			return NULL;
		}
	}
	return sideband;
}

void sideband_free(struct sideband *sideband)
{
	for (guint index = 0; index < sideband->rings->len; index++)
		munmap(g_array_index(sideband->rings, struct ring, index).page,
		       ring_mapped_bytes());
	for (guint index = 0; index < sideband->event_fds->len; index++)
		close(g_array_index(sideband->event_fds, int, index));
	close(sideband->epoll_fd);
	g_array_unref(sideband->rings);
	g_array_unref(sideband->event_fds);
	g_ptr_array_unref(sideband->pending);
	g_free(sideband);
}

int sideband_open_event(struct sideband *sideband, struct perf_event_attr *attributes, pid_t pid,
			int cpu)
{
	int fd = open_event(attributes, pid, cpu);

	for (guint index = 0; fd >= 0 && index < sideband->rings->len; index++) {
		const struct ring *ring = &g_array_index(sideband->rings, struct ring, index);

		if (ring->cpu == cpu && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0) {
			close(fd);
			return -1;
		}
	}
	return fd;
}

static bool watch(struct sideband *sideband, pid_t pid)
{
	for (guint index = 0; index < sideband->rings->len; index++) {
		struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
						      .config = PERF_COUNT_SW_DUMMY,
						      .inherit = pid > 0,
						      .mmap = true,
						      .mmap2 = true,
						      .comm = true,
						      .comm_exec = true,
						      .task = true };
		int cpu = g_array_index(sideband->rings, struct ring, index).cpu;
		int fd = sideband_open_event(sideband, &attributes, pid, cpu);

		if (fd < 0)
			return false;
		g_array_append_val(sideband->event_fds, fd);
	}
	return true;
}

bool sideband_watch_machine(struct sideband *sideband, GError **error)
{
	return watch(sideband, -1) || fail(error, "watch for new processes");
}

static GArray *unseen_threads(const GArray *pids, GHashTable *seen)
{
	GArray *unseen = g_array_new(false, false, sizeof(pid_t));

	for (guint process = 0; process < pids->len; process++) {
		g_autoptr(GArray) threads = procfs_threads(g_array_index(pids, pid_t, process));

		for (guint index = 0; index < threads->len; index++)
			if (g_hash_table_add(seen,
					     GINT_TO_POINTER(g_array_index(threads, pid_t, index))))
				g_array_append_val(unseen, g_array_index(threads, pid_t, index));
	}
	return unseen;
}

/* An event gives POLLHUP once its thread, and all that inherited it, have exited or detached. */
static void close_ended_events(struct sideband *sideband)
{
	for (guint left = sideband->event_fds->len; left > sideband->rings->len; left--) {
		struct pollfd event = { g_array_index(sideband->event_fds, int, left - 1) };

		if (poll(&event, 1, 0) > 0 && event.revents & POLLHUP) {
			close(event.fd);
			g_array_remove_index_fast(sideband->event_fds, left - 1);
		}
	}
}

bool sideband_watch_processes(struct sideband *sideband, const GArray *pids, GError **error)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	close_ended_events(sideband);
	for (int round = 0; round < THREAD_LIST_ROUNDS_MAX; round++) {
		g_autoptr(GArray) threads = unseen_threads(pids, seen);

		if (!threads->len)
			break;
		if (g_hash_table_size(seen) * sideband->rings->len > THREAD_EVENTS_MAX)
			return sideband_watch_machine(sideband, error);
		for (guint index = 0; index < threads->len; index++)
			if (!watch(sideband, g_array_index(threads, pid_t, index)) &&
			    errno != ESRCH)
				return fail(error, "watch the target");
	}
	return true;
}

int sideband_fd(const struct sideband *sideband)
{
	return sideband->epoll_fd;
}

static void read_ring(struct perf_event_mmap_page *page, GPtrArray *records)
{
	const char *data = (const char *)page + page->data_offset;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = page->data_tail;

	while (tail < head) {
		size_t at = tail % RING_DATA_BYTES;
		size_t size = ((const struct perf_event_header *)(data + at))->size;
		size_t before_wrap = MIN(size, RING_DATA_BYTES - at);
		char *record = g_malloc(size);

		memcpy(record, data + at, before_wrap);
		memcpy(record + before_wrap, data, size - before_wrap);
		g_ptr_array_add(records, record);
		tail += size;
	}
	__atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
}

static uint64_t record_time_ns(const struct perf_event_header *record)
{
	return ((const uint64_t *)record)[record->size / sizeof(uint64_t) - 1];
}

static int compare_times(const void *one, const void *other)
{
	uint64_t one_ns = record_time_ns(*(void *const *)one);
	uint64_t other_ns = record_time_ns(*(void *const *)other);

	return (one_ns > other_ns) - (one_ns < other_ns);
}

/* Returns false for records that are of no interest. */
static bool decode(const struct perf_event_header *record, struct sideband_event *event)
{
	const struct task_record *task = (const void *)record;
	const struct mmap2_record *map = (const void *)record;

	*event = (struct sideband_event){ .time_ns = record_time_ns(record),
					  .pid = (pid_t)task->pid };
	switch (record->type) {
	case PERF_RECORD_FORK:
		event->type = SIDEBAND_FORK;
		event->parent_pid = (pid_t)task->parent_pid;
		return task->pid != task->parent_pid;
	case PERF_RECORD_COMM:
		event->type = SIDEBAND_EXEC;
		return record->misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_MMAP2:
		event->type = SIDEBAND_MAP;
		event->mapping = (struct mapping){ .start = map->start,
						   .end = map->start + map->size,
						   .offset = map->offset,
						   .device = makedev(map->major, map->minor),
						   .inode = map->inode,
						   .path = map->path };
		return true;
	case PERF_RECORD_LOST:
		event->type = SIDEBAND_LOST;
		return true;
	case PERF_RECORD_THROTTLE:
		event->type = SIDEBAND_THROTTLED;
		return true;
	default:
		return false;
	}
}

uint64_t sideband_drain(struct sideband *sideband, sideband_callback *callback, void *context)
{
	/* A later record must wait: its cause may have reached a ring that was already read. */
	uint64_t now_ns = clock_now_ns();
	GPtrArray *pending = sideband->pending;
	struct sideband_event event;
	guint done = 0;

	for (guint index = 0; index < sideband->rings->len; index++)
		read_ring(g_array_index(sideband->rings, struct ring, index).page, pending);
	g_ptr_array_sort(pending, compare_times);
	for (; done < pending->len && record_time_ns(pending->pdata[done]) <= now_ns; done++)
		if (decode(pending->pdata[done], &event))
			callback(&event, context);
	g_ptr_array_remove_range(pending, 0, done);
	return now_ns;
}
