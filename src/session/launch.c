#include "session/launch.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/privilege.h"

#define EXIT_SIGNAL_BASE 128

static bool cannot_run(GError **error, const char *command, int code)
{
	if (code == ENOENT)
		g_set_error(
			error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT,
			"%s: command not found\n"
			"Check the name and any #! line, or give the full path: sudo resets PATH.",
			command);
	else
		g_set_error(
			error, G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED,
			"cannot run %s: %s\n"
			"It must be an executable file (chmod +x) that the invoking user may run.",
			command, g_strerror(code));
	return false;
}

/* Predicts exec's errno, to report common mistakes before BPF is loaded. 0 is no guarantee. */
static int predict_exec(const char *command)
{
	g_autofree char *found = g_find_program_in_path(command);
	struct stat status;

	if (found)
		return 0;
	if (!strchr(command, '/')) {
		g_auto(GStrv) folders = g_strsplit(g_getenv("PATH") ?: "", ":", -1);

		for (char **folder = folders; *folder; folder++) {
			g_autofree char *path = g_build_filename(*folder, command, NULL);

			if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
				return EACCES;
		}
		return ENOENT;
	}
	if (stat(command, &status) < 0)
		return errno;
	return S_ISDIR(status.st_mode) ? EISDIR : EACCES;
}

static G_NORETURN void run_child(int channel, char *const *arguments, const struct user *user)
{
	char go;

	if (read(channel, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	if (!user || user_become(user))
		execvp(arguments[0], arguments);

	int code = errno;

	send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

bool launch_prepare(struct launch *launch, char *const *arguments, const struct user *user,
		    bool without_input, char *const *variables, GError **error)
{
	int code = predict_exec(arguments[0]);
	int ends[2];

	if (code)
		return cannot_run(error, arguments[0], code);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return cannot_run(error, arguments[0], errno);
	*launch = (struct launch){ .pid = fork(), .channel = ends[0], .command = arguments[0] };
	code = errno;
	if (launch->pid == 0) {
		close(ends[0]);
		privilege_drop_in_child();
		send(ends[1], "", 1, MSG_NOSIGNAL);
		if (without_input && !freopen("/dev/null", "r", stdin))
			_exit(EXIT_CANNOT_RUN);
		for (; variables && *variables; variables++)
			putenv(*variables);
		run_child(ends[1], arguments, user);
	}
	close(ends[1]);
	if (launch->pid < 0) {
		close(ends[0]);
		return cannot_run(error, arguments[0], code);
	}
	/* Wait for the child to drop our file capabilities: until then, we may not observe it. */
	recv(ends[0], &(char){ 0 }, 1, 0);
	/* If SIGCHLD was inherited as ignored, the kernel would discard the exit status. */
	signal(SIGCHLD, SIG_DFL);
	return true;
}

void launch_release(struct launch *launch)
{
	send(launch->channel, "", 1, MSG_NOSIGNAL);
}

bool launch_has_failed(const struct launch *launch)
{
	int code;

	return recv(launch->channel, &code, sizeof(code), MSG_DONTWAIT | MSG_PEEK) == sizeof(code);
}

void launch_cancel(struct launch *launch)
{
	close(launch->channel);
	waitpid(launch->pid, NULL, 0);
}

int launch_poll(struct launch *launch, GError **error)
{
	int status, code;

	if (waitpid(launch->pid, &status, WNOHANG) != launch->pid)
		return -1;
	if (recv(launch->channel, &code, sizeof(code), MSG_DONTWAIT) == sizeof(code))
		cannot_run(error, launch->command, code);
	close(launch->channel);
	return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
