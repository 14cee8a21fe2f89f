/* What /proc says of a process at each stage of its life. */
#include "base/procfs.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

/* Without CAP_SYS_PTRACE, the links in /proc/PID of a process that is not dumpable give EACCES. */
static void a_process_that_may_not_be_inspected_is_not_ending(void **state)
{
	pid_t child = fork();
	siginfo_t info;

	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		raise(SIGSTOP);
		_exit(0);
	}
	assert_int_equal(waitid(P_PID, child, &info, WSTOPPED), 0);

	bool was_ending = procfs_is_ending(child);

	kill(child, SIGKILL);
	assert_false(was_ending);
	assert_int_equal(waitid(P_PID, child, &info, WEXITED | WNOWAIT), 0);
	assert_true(procfs_is_ending(child));
	assert_int_equal(waitid(P_PID, child, &info, WEXITED), 0);
	assert_true(procfs_is_ending(child));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_that_may_not_be_inspected_is_not_ending),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
