#include "backend/bpf/attach/uprobe.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/procfs.h"

struct uprobe {
	struct uprobe_request request; /* with a descriptor of our own */
	pid_t tid; /* 0 without a link */
	uint64_t start_ticks;
	struct bpf_link *link;
};

static bool attach(struct uprobe *probe)
{
	const struct uprobe_request *request = &probe->request;
	LIBBPF_OPTS(bpf_uprobe_opts, function, .bpf_cookie = request->cookie,
		    .retprobe = request->at_return);
	LIBBPF_OPTS(bpf_usdt_opts, named, .usdt_cookie = request->cookie);
	char path[32];

	g_snprintf(path, sizeof(path), "/proc/self/fd/%d", request->fd);
	probe->tid = procfs_live_thread(request->pid);
	probe->link = request->name
			      ? bpf_program__attach_usdt(request->program, probe->tid, path,
							 request->provider, request->name, &named)
			      : bpf_program__attach_uprobe_opts(request->program, probe->tid, path,
								request->offset, &function);
	return probe->link;
}

struct uprobe *uprobe_attach(const struct uprobe_request *request)
{
	struct uprobe *probe = g_new0(struct uprobe, 1);

	probe->request = *request;
	probe->start_ticks = procfs_start_ticks(request->pid);
	probe->request.fd = fcntl(request->fd, F_DUPFD_CLOEXEC, 0);
	if (probe->request.fd >= 0 && attach(probe))
		return probe;

	int code = errno;

	uprobe_free(probe, NULL);
	errno = code;
	return NULL;
}

void uprobe_free(struct uprobe *probe, struct detacher *detacher)
{
	if (!probe)
		return;
	if (probe->link && detacher && !probe->request.name)
		detacher_take(detacher, probe->link, -1);
	else
		bpf_link__destroy(probe->link);
	if (probe->request.fd >= 0)
		close(probe->request.fd);
	g_free(probe);
}

bool uprobe_has_lost_thread(pid_t pid, uint64_t start_ticks, pid_t tid, GHashTable *thread_execs)
{
	return (g_hash_table_contains(thread_execs, GINT_TO_POINTER(pid)) || !tid ||
		!procfs_thread_is_alive(tid)) &&
	       procfs_is_still_running(pid, start_ticks);
}

bool uprobe_reattach(struct uprobe *probe, GHashTable *thread_execs)
{
	if (!uprobe_has_lost_thread(probe->request.pid, probe->start_ticks, probe->tid,
				    thread_execs))
		return false;
	/* Destroy the old link first, or both would fire. */
	bpf_link__destroy(probe->link);
	if (!attach(probe))
		probe->tid = 0;
	return true;
}
