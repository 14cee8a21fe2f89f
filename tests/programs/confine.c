/*
 * confine FILTER COMMAND...: runs the command under a seccomp filter.
 *
 *   kill:N, trap:N, errno:N   that action for system call N
 *   only:N,N...               kills for any other
 *   docker                    denies what Docker's default profile denies, in the same way
 *
 * As a preloaded library it takes FILTER from CONFINE instead, and installs it just before main(),
 * on a thread of its own if that starts with "thread-". A program can also call confine().
 */
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEW_NAMESPACES                                                                             \
	(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET)

void confine(const char *filter);

static struct sock_filter program[256];
static unsigned short length;

static void add(unsigned short code, unsigned int k, unsigned char skip_if_false)
{
	program[length++] = (struct sock_filter){ code, 0, skip_if_false, k };
}

static void answer(long number, unsigned int action)
{
	add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0);
	add(BPF_JMP | BPF_JEQ | BPF_K, number, 1);
	add(BPF_RET | BPF_K, action, 0);
}

static void deny_by_first_argument(long number, unsigned short test, unsigned int value)
{
	add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0);
	add(BPF_JMP | BPF_JEQ | BPF_K, number, 3);
	add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args), 0);
	add(BPF_JMP | test | BPF_K, value, 1);
	add(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM, 0);
}

static void add_dockers_rules(void)
{
	static const long denied[] = { SYS_acct,	   SYS_add_key,		SYS_bpf,
				       SYS_clock_settime,  SYS_get_mempolicy,	SYS_init_module,
				       SYS_io_uring_enter, SYS_io_uring_setup,	SYS_kcmp,
				       SYS_keyctl,	   SYS_mbind,		SYS_mount,
				       SYS_move_pages,	   SYS_perf_event_open, SYS_pivot_root,
				       SYS_set_mempolicy,  SYS_setns,		SYS_umount2,
				       SYS_unshare,	   SYS_userfaultfd };

	for (size_t index = 0; index < sizeof(denied) / sizeof(*denied); index++)
		answer(denied[index], SECCOMP_RET_ERRNO | EPERM);
	answer(SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS);
	deny_by_first_argument(SYS_socket, BPF_JEQ, AF_VSOCK);
	deny_by_first_argument(SYS_clone, BPF_JSET, NEW_NAMESPACES);
}

/* Each number follows a separator. */
static void allow_only(const char *list)
{
	for (char *at = (char *)list; *at;)
		answer(strtol(at + 1, &at, 10), SECCOMP_RET_ALLOW);
	add(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS, 0);
}

void confine(const char *filter)
{
	const char *number = strchr(filter, ':');

	add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0);
	program[length++] =
		(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0);
	add(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS, 0);
	if (!number)
		add_dockers_rules();
	else if (strstr(filter, "only"))
		allow_only(number);
	else
		answer(strtol(number + 1, NULL, 10),
		       strstr(filter, "kill")	? SECCOMP_RET_KILL_PROCESS
		       : strstr(filter, "trap") ? SECCOMP_RET_TRAP
						: SECCOMP_RET_ERRNO | EPERM);
	add(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ length, program }) < 0)
		abort();
}

static sem_t is_installed;

static void *install_and_sleep(void *filter)
{
	confine(filter);
	sem_post(&is_installed);
	for (;;)
		pause();
	return NULL;
}

static __attribute__((constructor)) void install_when_preloaded(void)
{
	char *filter = getenv("CONFINE");
	pthread_t thread;

	if (filter && strncmp(filter, "thread-", strlen("thread-")) == 0) {
		sem_init(&is_installed, 0, 0);
		pthread_create(&thread, NULL, install_and_sleep, filter);
		sem_wait(&is_installed);
	} else if (filter) {
		confine(filter);
	}
}

int main(int count, char **arguments)
{
	if (count < 3)
		return 2;
	confine(arguments[1]);
	execvp(arguments[2], arguments + 2);
	return 127;
}
