/* In a PID namespace of its own: runs commands, split at `then`, all under the id given first. */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Not through ns_last_pid, with which one of the profiler's threads could get the id first. */
static void run_as(pid_t id, char **command)
{
	struct clone_args request = { .exit_signal = SIGCHLD,
				      .set_tid = (uintptr_t)&id,
				      .set_tid_size = 1 };

	if (*command && syscall(SYS_clone3, &request, sizeof(request)) == 0) {
		execv(command[0], command);
		_exit(EXIT_FAILURE);
	}
	if (wait(NULL) != id)
		exit(EXIT_FAILURE);
}

int main(int count, char **arguments)
{
	for (int first = 2, index = 2; index <= count; index++) {
		if (index == count || strcmp(arguments[index], "then") == 0) {
			arguments[index] = NULL;
			run_as((pid_t)strtol(arguments[1], NULL, 10), &arguments[first]);
			first = index + 1;
		}
	}
	return EXIT_SUCCESS;
}
