#include "backend/bpf/attach/uretprobe_safety.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/procfs.h"

/* __NR_uretprobe, from Linux 6.11. */
#define SYSTEM_CALL_URETPROBE 335

static void exit_on_sigill(int number)
{
	_exit(0);
}

/*
 * Whether the uretprobe system call runs, optionally under a seccomp filter that denies it. It
 * raises SIGILL when it is made from anywhere but the kernel's trampoline.
 */
static bool reaches_the_kernel(bool under_filter)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSTEM_CALL_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	pid_t child = fork();
	int status = -1;

	if (!child) {
		signal(SIGILL, exit_on_sigill);
		if (!under_filter ||
		    (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
		     prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			   &(struct sock_fprog){ G_N_ELEMENTS(filter), filter }) == 0))
			syscall(SYSTEM_CALL_URETPROBE);
		_exit(1);
	}
	if (child > 0)
		waitpid(child, &status, 0);
	return status == 0;
}

/* If we have a seccomp filter ourselves, it may block the call, so check kallsyms instead. */
static bool has_system_call(void)
{
	g_autofree char *symbols = NULL;

	if (!prctl(PR_GET_SECCOMP))
		return reaches_the_kernel(false);
	return !g_file_get_contents("/proc/kallsyms", &symbols, NULL, NULL) ||
	       strstr(symbols, "sys_uretprobe");
}

bool uretprobes_are_safe(pid_t pid)
{
	static int filters_apply = -1;
	g_autofree char *mode = procfs_status(pid, "Seccomp");

	if (!mode || g_str_equal(mode, "0"))
		return true;
	if (filters_apply < 0)
		filters_apply = !reaches_the_kernel(true) && has_system_call();
	return !filters_apply;
}
