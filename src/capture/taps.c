#include "capture/taps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/file_probe.h"
#include "capture/probe_sets.h"
#include "process/procfs.h"

/* Threads can start while we list them. */
#define THREAD_ROUNDS 3

/* One of the two. */
struct tap {
	pid_t pid;
	struct file_probe *probe;
	int fd;
	struct detacher *detacher; /* may be NULL */
	struct set_sites *sites; /* of a set of entries, while its main thread lives */
};

struct taps {
	struct probes *probes;
	struct subjects *subjects;
	struct detacher *detacher;
	struct collector *collector;
	struct recording *recording;
	GArray *all;
	tap_callback *callback;
	void *context;
};

static u64 stack_id_of(const struct record_header *header, size_t size)
{
	if (header->type != RECORD_HEAP)
		return ((const struct tap_record *)header)->stack;
	return size == sizeof(struct heap_record) ? ((const struct heap_record *)header)->stack : 0;
}

static void take_record(void *context, const struct record_header *header, size_t size)
{
	struct taps *taps = context;
	struct resolved_stack resolved = { STACK_EMPTY };
	const struct subject *subject =
		subjects_get(taps->subjects, (pid_t)header->pid, header->time_ns);
	u64 id = stack_id_of(header, size);

	if (id && !collector_find_stack(taps->collector, (pid_t)header->pid, id, &resolved))
		resolved.loss = MISSED_NO_ROOM;
	/* To a trace, only the script frames matter. */
	if (header->type == RECORD_HEAP || resolved.loss == MISSED_NO_ROOM ||
	    resolved.loss >= PARTIAL_SCRIPT_CHANGING)
		losses_add(taps->recording, resolved.loss, 1);
	if (header->type != RECORD_HEAP)
		losses_add(taps->recording, EVENTS_TAPS_UNREADABLE,
			   ((const struct tap_record *)header)->is_unreadable);
	taps->callback(taps->context,
		       &(struct tapped){ header, size, subject_image_at(subject, header->time_ns),
					 resolved.stack });
}

static void clear_tap(void *pointer)
{
	struct tap *tap = pointer;

	g_clear_pointer(&tap->sites, set_sites_free);
	if (tap->probe)
		file_probe_free(tap->probe, tap->detacher);
	else if (tap->detacher)
		detacher_take(tap->detacher, NULL, tap->fd);
	else
		close(tap->fd);
}

struct taps *taps_new(struct probes *probes, struct subjects *subjects, struct collector *collector,
		      struct recording *recording)
{
	struct taps *taps = g_new(struct taps, 1);

	*taps = (struct taps){
		probes,	   subjects,  detacher_new(),
		collector, recording, g_array_new(false, false, sizeof(struct tap))
	};
	g_array_set_clear_func(taps->all, clear_tap);
	collector_listen(collector, &(struct collector_listener){ NULL, take_record, taps });
	return taps;
}

void taps_free(struct taps *taps)
{
	if (!taps)
		return;
	g_array_unref(taps->all);
	detacher_free(taps->detacher);
	g_free(taps);
}

void taps_listen(struct taps *taps, tap_callback *callback, void *context)
{
	taps->callback = callback;
	taps->context = context;
}

bool taps_attach(struct taps *taps, int fd, const char *provider, const char *name,
		 union tap_cookie cookie)
{
	struct file_probe_request request = { probes_tap_program(taps->probes, false),
					      (pid_t)cookie.pid,
					      fd,
					      cookie.word,
					      provider,
					      name };
	struct tap tap = { request.pid, file_probe_attach(&request) };

	if (tap.probe)
		g_array_append_val(taps->all, tap);
	return tap.probe;
}

static bool attach_set(struct taps *taps, const struct probe_set *set, int fd)
{
	const struct bpf_program *program = probes_heap_program(taps->probes, set->at_return);
	bool at_once = probe_sets_take(program);

	for (uint32_t index = 0; index < set->count; index += at_once ? set->count : 1) {
		struct file_probe_request request = { program,
						      set->pid,
						      fd,
						      set->cookies[index],
						      .offset = set->offsets[index],
						      .at_return = set->at_return };
		struct tap tap = { set->pid, .fd = at_once ? probe_sets_attach(program, set) : -1,
				   .detacher = taps->detacher };

		if (!at_once)
			tap.probe = file_probe_attach(&request);
		if (!tap.probe && tap.fd < 0)
			return false;
		if (at_once && !set->at_return)
			tap.sites = set_sites_new(set, fd);
		g_array_append_val(taps->all, tap);
	}
	return true;
}

bool taps_attach_heap(struct taps *taps, pid_t pid, int fd, const struct heap_site *sites,
		      size_t count)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree uint64_t *offsets = g_new(uint64_t, count), *cookies = g_new(uint64_t, count);

	/* Returns come first, or a call would seem never to end. */
	for (int at_return = 1; at_return >= 0; at_return--) {
		struct probe_set set = { path, offsets, cookies, 0, at_return, pid };

		for (const struct heap_site *site = sites; site < sites + count; site++) {
			offsets[set.count] = site->offset;
			cookies[set.count] = (u64)site->role << 32 | pid;
			set.count += !at_return || site->role < HEAP_NEW;
		}
		if (!attach_set(taps, &set, fd))
			return false;
	}
	return true;
}

void taps_forget_block(struct taps *taps, pid_t pid, uint64_t address)
{
	bpf_map_delete_elem(taps->probes->sampled_blocks_fd,
			    &(struct heap_block_key){ pid, address });
}

static bool watch_thread(struct taps *taps, pid_t pid, pid_t tid, uint64_t address)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_BREAKPOINT,
					      .size = sizeof(attributes),
					      .sample_period = 1,
					      .bp_type = HW_BREAKPOINT_W,
					      .bp_addr = address,
					      .bp_len = HW_BREAKPOINT_LEN_4,
					      .exclude_kernel = true,
					      .inherit = true,
					      .inherit_thread = true,
					      .remove_on_exec = true };
	struct tap tap = { pid, NULL,
			   (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1,
					PERF_FLAG_FD_CLOEXEC) };

	if (tap.fd < 0)
		return errno == ESRCH;
	g_array_append_val(taps->all, tap);
	return ioctl(tap.fd, PERF_EVENT_IOC_SET_BPF,
		     bpf_program__fd(probes_tap_program(taps->probes, true))) == 0;
}

/* A thread that has inherited one already then reports each write twice, which does no harm. */
bool taps_watch(struct taps *taps, pid_t pid, uint64_t address)
{
	g_autoptr(GHashTable) watched = g_hash_table_new(NULL, NULL);

	for (int round = 0; round < THREAD_ROUNDS; round++) {
		g_autoptr(GArray) threads = procfs_threads(pid);

		for (guint index = 0; index < threads->len; index++) {
			pid_t tid = g_array_index(threads, pid_t, index);

			if (g_hash_table_add(watched, GINT_TO_POINTER(tid)) &&
			    !watch_thread(taps, pid, tid, address))
				return false;
		}
	}
	return true;
}

/* Frees `sites`. Returns false if some could not be probed. */
static bool keep_breakpoints(struct taps *taps, pid_t pid, struct set_sites *sites)
{
	bool kept = true;

	for (uint32_t index = 0; kept && index < sites->count; index++) {
		struct file_probe_request request = { probes_empty_program(taps->probes), pid,
						      sites->fd, .offset = sites->offsets[index] };
		struct tap tap = { pid, file_probe_attach(&request), .detacher = taps->detacher };

		kept = tap.probe;
		if (kept)
			g_array_append_val(taps->all, tap);
	}
	set_sites_free(sites);
	return kept || procfs_is_ending(pid);
}

unsigned int taps_renew(struct taps *taps)
{
	g_autoptr(GHashTable) execs = probes_take_thread_execs(taps->probes);
	g_autoptr(GHashTable) unprobed = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);

	/* keep_breakpoints() appends taps, which need no renewing yet. */
	for (guint index = 0, count = taps->all->len; index < count; index++) {
		struct tap *tap = &g_array_index(taps->all, struct tap, index);
		pid_t pid = tap->pid;

		if (tap->probe && file_probe_renew(tap->probe, execs))
			g_hash_table_add(pids, GINT_TO_POINTER(pid));
		if (tap->sites &&
		    file_probe_has_lost_thread(pid, tap->sites->start_ticks, pid, execs))
			g_hash_table_add(keep_breakpoints(taps, pid, g_steal_pointer(&tap->sites))
						 ? pids
						 : unprobed,
					 GINT_TO_POINTER(pid));
	}
	losses_add(taps->recording, EVENTS_UNPROBED, g_hash_table_size(unprobed));
	return g_hash_table_size(pids);
}

void taps_detach(struct taps *taps, pid_t pid)
{
	collector_take_records(taps->collector);
	taps_detach_exited(taps, pid);
}

void taps_detach_exited(struct taps *taps, pid_t pid)
{
	for (guint index = taps->all->len; index--;)
		if (g_array_index(taps->all, struct tap, index).pid == pid)
			g_array_remove_index_fast(taps->all, index);
}
