/* The check by trial, in a process that has a seccomp filter and is its own target. */
#include "unit.h"

#include "inject/thread/seccomp_check.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int deny_getpgid(void **state)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ G_N_ELEMENTS(steps), steps });
}

static void a_call_that_only_a_later_target_needs_is_tried_too(void **state)
{
	const struct needed_call calls[] = { NEEDED_CALL(getppid, CALL_MUST_SUCCEED, 0),
					     NEEDED_CALL(getpgid, CALL_MUST_SUCCEED, 0) };
	const struct injection_needs first = { .calls = calls, .call_count = 1 },
				     later = { .calls = calls, .call_count = 2 };
	g_autoptr(GError) error = NULL;

	assert_true(seccomp_check_by_trial(gettid(), &first, NULL));
	assert_false(seccomp_check_by_trial(gettid(), &later, &error));
	assert_non_null(strstr(error->message, "denies the system call getpgid"));
	assert_true(seccomp_check_by_trial(gettid(), &first, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_that_only_a_later_target_needs_is_tried_too),
	};

	return cmocka_run_group_tests(tests, deny_getpgid, NULL);
}
