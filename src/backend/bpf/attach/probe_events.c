#include "backend/bpf/attach/probe_events.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/bpf/attach/uprobe.h"
#include "backend/bpf/attach/uprobe_multi.h"
#include "base/procfs.h"

/* Threads can start while we list them. */
#define THREAD_ROUNDS 3

/* One of the two. */
struct attachment {
	pid_t pid;
	struct uprobe *probe;
	int fd;
	struct detacher *detacher; /* may be NULL */
	struct set_sites *sites; /* of a set of entries, while its main thread lives */
};

struct probe_events {
	struct bpf_loader *loader;
	struct subjects *subjects;
	struct detacher *detacher;
	struct collector *collector;
	struct recording *recording;
	GArray *all;
	probe_callback *callback;
	void *context;
};

static u64 stack_id_of(const struct record_header *header, size_t size)
{
	if (header->type != RECORD_HEAP)
		return ((const struct probe_record *)header)->stack;
	return size == sizeof(struct heap_record) ? ((const struct heap_record *)header)->stack : 0;
}

static void take_record(void *context, const struct record_header *header, size_t size)
{
	struct probe_events *probe_events = context;
	struct resolved_stack resolved = { STACK_EMPTY };
	const struct subject *subject =
		subjects_get(probe_events->subjects, (pid_t)header->pid, header->time_ns);
	u64 id = stack_id_of(header, size);

	if (id && !collector_find_stack(probe_events->collector, (pid_t)header->pid, id, &resolved))
		resolved.loss = MISSED_NO_ROOM;
	/* To a trace, only the script frames matter. */
	if (header->type == RECORD_HEAP || resolved.loss == MISSED_NO_ROOM ||
	    resolved.loss >= PARTIAL_SCRIPT_CHANGING)
		losses_add(probe_events->recording, resolved.loss, 1);
	if (header->type != RECORD_HEAP)
		losses_add(probe_events->recording, EVENTS_PROBE_EVENTS_UNREADABLE,
			   ((const struct probe_record *)header)->is_unreadable);
	probe_events->callback(probe_events->context,
			       &(struct probe_event){ header, size,
						      subject_image_at(subject, header->time_ns),
						      resolved.stack });
}

static void clear_attachment(void *pointer)
{
	struct attachment *attachment = pointer;

	g_clear_pointer(&attachment->sites, set_sites_free);
	if (attachment->probe)
		uprobe_free(attachment->probe, attachment->detacher);
	else if (attachment->detacher)
		detacher_take(attachment->detacher, NULL, attachment->fd);
	else
		close(attachment->fd);
}

struct probe_events *probe_events_new(struct bpf_loader *loader, struct subjects *subjects,
				      struct collector *collector, struct recording *recording)
{
	struct probe_events *probe_events = g_new(struct probe_events, 1);

	*probe_events = (struct probe_events){
		loader,	   subjects,  detacher_new(),
		collector, recording, g_array_new(false, false, sizeof(struct attachment))
	};
	g_array_set_clear_func(probe_events->all, clear_attachment);
	collector_listen(collector,
			 &(struct collector_listener){ NULL, take_record, probe_events });
	return probe_events;
}

void probe_events_free(struct probe_events *probe_events)
{
	if (!probe_events)
		return;
	g_array_unref(probe_events->all);
	detacher_free(probe_events->detacher);
	g_free(probe_events);
}

void probe_events_listen(struct probe_events *probe_events, probe_callback *callback, void *context)
{
	probe_events->callback = callback;
	probe_events->context = context;
}

bool probe_events_attach(struct probe_events *probe_events, int fd, const char *provider,
			 const char *name, union probe_cookie cookie)
{
	struct uprobe_request request = { bpf_loader_probe_program(probe_events->loader, false),
					  (pid_t)cookie.pid,
					  fd,
					  cookie.word,
					  provider,
					  name };
	struct attachment attachment = { request.pid, uprobe_attach(&request) };

	if (attachment.probe)
		g_array_append_val(probe_events->all, attachment);
	return attachment.probe;
}

static bool attach_set(struct probe_events *probe_events, const struct uprobe_multi *set, int fd)
{
	const struct bpf_program *program =
		bpf_loader_heap_program(probe_events->loader, set->at_return);
	bool at_once = uprobe_multi_take(program);

	for (uint32_t index = 0; index < set->count; index += at_once ? set->count : 1) {
		struct uprobe_request request = { program,
						  set->pid,
						  fd,
						  set->cookies[index],
						  .offset = set->offsets[index],
						  .at_return = set->at_return };
		struct attachment attachment = { set->pid,
						 .fd = at_once ? uprobe_multi_attach(program, set)
							       : -1,
						 .detacher = probe_events->detacher };

		if (!at_once)
			attachment.probe = uprobe_attach(&request);
		if (!attachment.probe && attachment.fd < 0)
			return false;
		if (at_once && !set->at_return)
			attachment.sites = set_sites_new(set, fd);
		g_array_append_val(probe_events->all, attachment);
	}
	return true;
}

bool probe_events_attach_heap(struct probe_events *probe_events, pid_t pid, int fd,
			      const struct heap_site *sites, size_t count)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree uint64_t *offsets = g_new(uint64_t, count), *cookies = g_new(uint64_t, count);

	/* Returns come first, or a call would seem never to end. */
	for (int at_return = 1; at_return >= 0; at_return--) {
		struct uprobe_multi set = { path, offsets, cookies, 0, at_return, pid };

		for (const struct heap_site *site = sites; site < sites + count; site++) {
			offsets[set.count] = site->offset;
			cookies[set.count] = (u64)site->role << 32 | pid;
			set.count += !at_return || site->role < HEAP_NEW;
		}
		if (!attach_set(probe_events, &set, fd))
			return false;
	}
	return true;
}

void probe_events_forget_block(struct probe_events *probe_events, pid_t pid, uint64_t address)
{
	bpf_map_delete_elem(probe_events->loader->sampled_blocks_fd,
			    &(struct heap_block_key){ pid, address });
}

static bool watch_thread(struct probe_events *probe_events, pid_t pid, pid_t tid, uint64_t address)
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
	struct attachment attachment = { pid, NULL,
					 (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1,
						      PERF_FLAG_FD_CLOEXEC) };

	if (attachment.fd < 0)
		return errno == ESRCH;
	g_array_append_val(probe_events->all, attachment);
	return ioctl(attachment.fd, PERF_EVENT_IOC_SET_BPF,
		     bpf_program__fd(bpf_loader_probe_program(probe_events->loader, true))) == 0;
}

/* A thread that has inherited one already then reports each write twice, which does no harm. */
bool probe_events_watch(struct probe_events *probe_events, pid_t pid, uint64_t address)
{
	g_autoptr(GHashTable) watched = g_hash_table_new(NULL, NULL);

	for (int round = 0; round < THREAD_ROUNDS; round++) {
		g_autoptr(GArray) threads = procfs_threads(pid);

		for (guint index = 0; index < threads->len; index++) {
			pid_t tid = g_array_index(threads, pid_t, index);

			if (g_hash_table_add(watched, GINT_TO_POINTER(tid)) &&
			    !watch_thread(probe_events, pid, tid, address))
				return false;
		}
	}
	return true;
}

/* Frees `sites`. Returns false if some could not be probed. */
static bool keep_breakpoints(struct probe_events *probe_events, pid_t pid, struct set_sites *sites)
{
	bool kept = true;

	for (uint32_t index = 0; kept && index < sites->count; index++) {
		struct uprobe_request request = { bpf_loader_empty_program(probe_events->loader),
						  pid, sites->fd, .offset = sites->offsets[index] };
		struct attachment attachment = { pid, uprobe_attach(&request),
						 .detacher = probe_events->detacher };

		kept = attachment.probe;
		if (kept)
			g_array_append_val(probe_events->all, attachment);
	}
	set_sites_free(sites);
	return kept || procfs_is_ending(pid);
}

unsigned int probe_events_renew(struct probe_events *probe_events)
{
	g_autoptr(GHashTable) execs = bpf_loader_take_thread_execs(probe_events->loader);
	g_autoptr(GHashTable) unprobed = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);

	/* keep_breakpoints() appends taps, which need no renewing yet. */
	for (guint index = 0, count = probe_events->all->len; index < count; index++) {
		struct attachment *attachment =
			&g_array_index(probe_events->all, struct attachment, index);
		pid_t pid = attachment->pid;

		if (attachment->probe && uprobe_renew(attachment->probe, execs))
			g_hash_table_add(pids, GINT_TO_POINTER(pid));
		if (attachment->sites &&
		    uprobe_has_lost_thread(pid, attachment->sites->start_ticks, pid, execs))
			g_hash_table_add(keep_breakpoints(probe_events, pid,
							  g_steal_pointer(&attachment->sites))
						 ? pids
						 : unprobed,
					 GINT_TO_POINTER(pid));
	}
	losses_add(probe_events->recording, EVENTS_UNPROBED, g_hash_table_size(unprobed));
	return g_hash_table_size(pids);
}

void probe_events_detach(struct probe_events *probe_events, pid_t pid)
{
	collector_take_records(probe_events->collector);
	probe_events_detach_exited(probe_events, pid);
}

void probe_events_detach_exited(struct probe_events *probe_events, pid_t pid)
{
	for (guint index = probe_events->all->len; index--;)
		if (g_array_index(probe_events->all, struct attachment, index).pid == pid)
			g_array_remove_index_fast(probe_events->all, index);
}
