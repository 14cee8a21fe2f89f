#include "backend/bpf/attach/probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/bpf/attach/uprobe.h"
#include "backend/bpf/attach/uretprobe_safety.h"
#include "backend/bpf/load/uprobe_multi.h"
#include "base/procfs.h"

/* Threads can start while we list them. */
#define THREAD_ROUNDS 3

/* A uprobe, or the descriptor of a uprobe_multi link or a watchpoint. */
struct attachment {
	pid_t pid;
	struct uprobe *probe;
	int fd;
	struct detacher *detacher; /* may be NULL */
	struct uprobe_multi_sites *sites; /* of a link on entries, while the main thread lives */
};

struct probes {
	struct bpf_loader *loader;
	struct detacher *detacher;
	GArray *all; /* of struct attachment */
};

static void clear_attachment(void *pointer)
{
	struct attachment *attachment = pointer;

	g_clear_pointer(&attachment->sites, uprobe_multi_sites_free);
	if (attachment->probe)
		uprobe_free(attachment->probe, attachment->detacher);
	else if (attachment->detacher)
		detacher_take(attachment->detacher, NULL, attachment->fd);
	else
		close(attachment->fd);
}

struct probes *probes_new(struct bpf_loader *loader)
{
	struct probes probes = { loader, detacher_new(),
				 g_array_new(false, false, sizeof(struct attachment)) };

	g_array_set_clear_func(probes.all, clear_attachment);
	return g_memdup2(&probes, sizeof(probes));
}

void probes_free(struct probes *probes)
{
	if (!probes)
		return;
	g_array_unref(probes->all);
	detacher_free(probes->detacher);
	g_free(probes);
}

static bool attach_usdt(void *state, int fd, const char *provider, const char *name,
			union probe_cookie cookie)
{
	struct probes *probes = state;
	struct uprobe_request request = { bpf_loader_probe_program(probes->loader, false),
					  (pid_t)cookie.pid,
					  fd,
					  cookie.word,
					  provider,
					  name };
	struct attachment attachment = { request.pid, uprobe_attach(&request) };

	if (attachment.probe)
		g_array_append_val(probes->all, attachment);
	return attachment.probe;
}

static bool attach_sites(struct probes *probes, const struct uprobe_multi *multi, int fd)
{
	const struct bpf_program *program =
		bpf_loader_heap_program(probes->loader, multi->at_return);
	bool is_multi = uprobe_multi_is_used(program);

	for (uint32_t index = 0; index < multi->count; index += is_multi ? multi->count : 1) {
		struct uprobe_request request = { program,
						  multi->pid,
						  fd,
						  multi->cookies[index],
						  .offset = multi->offsets[index],
						  .at_return = multi->at_return };
		struct attachment attachment = {
			multi->pid, .fd = is_multi ? uprobe_multi_attach(program, multi) : -1,
			.detacher = probes->detacher
		};

		if (!is_multi)
			attachment.probe = uprobe_attach(&request);
		if (!attachment.probe && attachment.fd < 0)
			return false;
		if (is_multi && !multi->at_return)
			attachment.sites = uprobe_multi_sites_new(multi, fd);
		g_array_append_val(probes->all, attachment);
	}
	return true;
}

static bool attach_heap(void *state, pid_t pid, int fd, const struct heap_site *sites, size_t count)
{
	struct probes *probes = state;
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree uint64_t *offsets = g_new(uint64_t, count), *cookies = g_new(uint64_t, count);

	/* Attach the uretprobes first, or a call would seem never to end. */
	for (int at_return = 1; at_return >= 0; at_return--) {
		struct uprobe_multi multi = { path, offsets, cookies, 0, at_return, pid };

		for (const struct heap_site *site = sites; site < sites + count; site++) {
			offsets[multi.count] = site->offset;
			cookies[multi.count] = (u64)site->role << 32 | pid;
			multi.count += !at_return || site->role < HEAP_NEW;
		}
		if (at_return && multi.count && !uretprobes_are_safe(pid)) {
			errno = EKEYREJECTED;
			return false;
		}
		if (!attach_sites(probes, &multi, fd))
			return false;
	}
	return true;
}

static void forget_block(void *state, pid_t pid, uint64_t address)
{
	const struct probes *probes = state;

	bpf_map_delete_elem(probes->loader->sampled_blocks_fd,
			    &(struct heap_block_key){ pid, address });
}

static bool watch_thread(struct probes *probes, pid_t pid, pid_t tid, uint64_t address)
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
	g_array_append_val(probes->all, attachment);
	return ioctl(attachment.fd, PERF_EVENT_IOC_SET_BPF,
		     bpf_program__fd(bpf_loader_probe_program(probes->loader, true))) == 0;
}

/* A thread that has already inherited the watchpoint reports each write twice, harmlessly. */
static bool attach_watchpoint(void *state, pid_t pid, uint64_t address)
{
	struct probes *probes = state;
	g_autoptr(GHashTable) watched = g_hash_table_new(NULL, NULL);

	for (int round = 0; round < THREAD_ROUNDS; round++) {
		g_autoptr(GArray) threads = procfs_threads(pid);

		for (guint index = 0; index < threads->len; index++) {
			pid_t tid = g_array_index(threads, pid_t, index);

			if (g_hash_table_add(watched, GINT_TO_POINTER(tid)) &&
			    !watch_thread(probes, pid, tid, address))
				return false;
		}
	}
	return true;
}

/* Frees `sites`. Returns false if some could not be probed. */
static bool keep_breakpoints(struct probes *probes, pid_t pid, struct uprobe_multi_sites *sites)
{
	bool kept = true;

	for (uint32_t index = 0; kept && index < sites->count; index++) {
		struct uprobe_request request = { bpf_loader_empty_program(probes->loader), pid,
						  sites->fd, .offset = sites->offsets[index] };
		struct attachment attachment = { pid, uprobe_attach(&request),
						 .detacher = probes->detacher };

		kept = attachment.probe;
		if (kept)
			g_array_append_val(probes->all, attachment);
	}
	uprobe_multi_sites_free(sites);
	return kept || procfs_is_ending(pid);
}

void probes_reattach(struct probes *probes, const struct event_sink *sink)
{
	g_autoptr(GHashTable) execs = bpf_loader_take_thread_execs(probes->loader);
	g_autoptr(GHashTable) unprobed = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);

	/* What keep_breakpoints() appends is new, and needs no check yet. */
	for (guint index = 0, count = probes->all->len; index < count; index++) {
		struct attachment *attachment =
			&g_array_index(probes->all, struct attachment, index);
		pid_t pid = attachment->pid;

		if (attachment->probe && uprobe_reattach(attachment->probe, execs))
			g_hash_table_add(pids, GINT_TO_POINTER(pid));
		if (attachment->sites &&
		    uprobe_has_lost_thread(pid, attachment->sites->start_ticks, pid, execs))
			g_hash_table_add(
				keep_breakpoints(probes, pid, g_steal_pointer(&attachment->sites))
					? pids
					: unprobed,
				GINT_TO_POINTER(pid));
	}
	event_emit_loss(sink, EVENTS_UNPROBED, g_hash_table_size(unprobed));
	event_emit_loss(sink, EVENTS_PROBED_AGAIN, g_hash_table_size(pids));
}

static void detach(void *state, pid_t pid)
{
	struct probes *probes = state;

	for (guint index = probes->all->len; index--;)
		if (g_array_index(probes->all, struct attachment, index).pid == pid)
			g_array_remove_index_fast(probes->all, index);
}

const struct probe_ops probes_ops = {
	.attach_usdt = attach_usdt,
	.attach_heap = attach_heap,
	.attach_watchpoint = attach_watchpoint,
	.detach = detach,
	.forget_block = forget_block,
};
