#include "backend/bpf/load/uprobe_multi.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/procfs.h"

/* BPF_TRACE_UPROBE_MULTI and BPF_F_UPROBE_MULTI_RETURN (Linux 6.6), which older libbpf lacks. */
#define ATTACH_UPROBE_MULTI 48
#define UPROBE_MULTI_RETURN 1

struct link_request {
	uint32_t program_fd, target_fd, attach_type, flags;
	const char *path;
	const uint64_t *offsets, *semaphores, *cookies;
	uint32_t count, probe_flags, pid, padding;
};

static int attach(int program_fd, const struct uprobe_multi *multi)
{
	struct link_request request = { program_fd,
					.attach_type = ATTACH_UPROBE_MULTI,
					.path = multi->path,
					.offsets = multi->offsets,
					.cookies = multi->cookies,
					.count = multi->count,
					.probe_flags = multi->at_return ? UPROBE_MULTI_RETURN : 0,
					.pid = multi->pid };

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

/*
 * At first, uprobe_multi filtered by thread instead of by process. The fix, in Linux 6.10, also
 * refuses a negative pid with EINVAL, which is how it is detected here.
 */
static bool kernel_has_uprobe_multi(void)
{
	const struct bpf_insn nothing[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
					    { BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
	int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, 2, &options);
	struct uprobe_multi no_file = { "/", &(uint64_t){ 0 }, .count = 1 }, no_process = no_file;

	no_process.pid = -1;
	if (fd < 0)
		return false;

	bool is_supported = attach(fd, &no_file) < 0 && errno == EBADF &&
			    attach(fd, &no_process) < 0 && errno == EINVAL;

	close(fd);
	return is_supported;
}

void uprobe_multi_prepare(struct bpf_program *program, const GArray *pids)
{
	for (guint index = 0; pids && index < pids->len; index++)
		if (!procfs_thread_is_alive(g_array_index(pids, pid_t, index)))
			return;
	if (kernel_has_uprobe_multi())
		bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
}

bool uprobe_multi_is_used(const struct bpf_program *program)
{
	return bpf_program__expected_attach_type(program) == ATTACH_UPROBE_MULTI;
}

int uprobe_multi_attach(const struct bpf_program *program, const struct uprobe_multi *multi)
{
	/* The kernel would accept it, and place no probe. */
	errno = ESRCH;
	return procfs_thread_is_alive(multi->pid) ? attach(bpf_program__fd(program), multi) : -1;
}

struct uprobe_multi_sites *uprobe_multi_sites_new(const struct uprobe_multi *multi, int fd)
{
	struct uprobe_multi_sites *sites =
		g_malloc(sizeof(*sites) + multi->count * sizeof(uint64_t));

	*sites = (struct uprobe_multi_sites){ fcntl(fd, F_DUPFD_CLOEXEC, 0),
					      procfs_start_ticks(multi->pid), multi->count };
	memcpy(sites->offsets, multi->offsets, multi->count * sizeof(uint64_t));
	return sites;
}

void uprobe_multi_sites_free(struct uprobe_multi_sites *sites)
{
	if (sites->fd >= 0)
		close(sites->fd);
	g_free(sites);
}
