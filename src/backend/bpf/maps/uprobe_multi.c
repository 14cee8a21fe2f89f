#include "backend/bpf/maps/uprobe_multi.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/procfs.h"

/* The kernel's, from 6.6, which the oldest libbpf that we build with does not know. */
#define ATTACH_UPROBE_MULTI 48
#define UPROBE_MULTI_RETURN 1

struct link_request {
	uint32_t program_fd, target_fd, attach_type, flags;
	const char *path;
	const uint64_t *offsets, *semaphores, *cookies;
	uint32_t count, probe_flags, pid, padding;
};

static int attach(int program_fd, const struct uprobe_multi *set)
{
	struct link_request request = { program_fd,
					.attach_type = ATTACH_UPROBE_MULTI,
					.path = set->path,
					.offsets = set->offsets,
					.cookies = set->cookies,
					.count = set->count,
					.probe_flags = set->at_return ? UPROBE_MULTI_RETURN : 0,
					.pid = set->pid };

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

/* The first kernels that had sets took the id for a thread's. The fix also refuses a negative one.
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

	bool has_sets = attach(fd, &no_file) < 0 && errno == EBADF && attach(fd, &no_process) < 0 &&
			errno == EINVAL;

	close(fd);
	return has_sets;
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

int uprobe_multi_attach(const struct bpf_program *program, const struct uprobe_multi *set)
{
	/* The kernel would accept it, and place no probe. */
	errno = ESRCH;
	return procfs_thread_is_alive(set->pid) ? attach(bpf_program__fd(program), set) : -1;
}

struct uprobe_multi_sites *uprobe_multi_sites_new(const struct uprobe_multi *set, int fd)
{
	struct uprobe_multi_sites *sites = g_malloc(sizeof(*sites) + set->count * sizeof(uint64_t));

	*sites = (struct uprobe_multi_sites){ fcntl(fd, F_DUPFD_CLOEXEC, 0),
					      procfs_start_ticks(set->pid), set->count };
	memcpy(sites->offsets, set->offsets, set->count * sizeof(uint64_t));
	return sites;
}

void uprobe_multi_sites_free(struct uprobe_multi_sites *sites)
{
	if (sites->fd >= 0)
		close(sites->fd);
	g_free(sites);
}
