#include "base/file/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define HELPER_STACK_BYTES (64 << 10)

struct atomic_file atomic_file_begin(const char *destination, mode_t mode)
{
	g_autofree char *folder = g_path_get_dirname(destination);
	g_autofree char *name = g_build_filename(folder, ".transect-XXXXXX", NULL);
	struct atomic_file file = { open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode),
				    destination };

	if (file.fd >= 0)
		return file;
	file.fd = g_mkstemp_full(name, O_RDWR | O_CLOEXEC, (int)mode);
	if (file.fd >= 0)
		file.temporary = g_steal_pointer(&name);
	return file;
}

struct naming {
	const char *source, *temporary, *destination;
	int error;
};

/* linkat() cannot replace a file, so link under a temporary name and then rename. */
static void link_and_rename(struct naming *naming)
{
	if (linkat(AT_FDCWD, naming->source, AT_FDCWD, naming->temporary, AT_SYMLINK_FOLLOW) < 0) {
		naming->error = errno;
	} else if (rename(naming->temporary, naming->destination) < 0) {
		naming->error = errno;
		unlink(naming->temporary);
	} else {
		naming->error = 0;
	}
}

static int help(void *naming)
{
	setsid();
	link_and_rename(naming);
	return 0;
}

/*
 * Runs link_and_rename() in a CLONE_VM child, which survives if we are killed between the two steps
 * and so leaves no temporary name behind. If clone() fails, runs it in this process.
 */
static void take_both_steps(struct naming *naming)
{
	g_autofree char *stack = g_malloc(HELPER_STACK_BYTES);
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t helper = clone(help, stack + HELPER_STACK_BYTES, CLONE_VM | CLONE_VFORK | CLONE_FILES,
			     naming);

	if (helper < 0)
		link_and_rename(naming);
	else
		waitpid(helper, NULL, __WCLONE);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool give_name(int fd, const char *destination)
{
	g_autofree char *self = g_strdup_printf("/proc/self/fd/%d", fd);

	if (linkat(AT_FDCWD, self, AT_FDCWD, destination, AT_SYMLINK_FOLLOW) == 0)
		return true;
	if (errno != EEXIST)
		return false;

	g_autofree char *folder = g_path_get_dirname(destination);
	g_autofree char *temporary = g_strdup_printf("%s/.transect-%08x", folder, g_random_int());
	struct naming naming = { self, temporary, destination, EINTR };

	take_both_steps(&naming);
	errno = naming.error;
	return !naming.error;
}

bool atomic_file_commit(struct atomic_file *file)
{
	if (!file->temporary)
		return give_name(file->fd, file->destination);
	if (rename(file->temporary, file->destination) < 0)
		return false;
	g_clear_pointer(&file->temporary, g_free);
	return true;
}

void atomic_file_end(struct atomic_file *file)
{
	int code = errno;

	if (file->fd >= 0)
		close(file->fd);
	if (file->temporary)
		unlink(file->temporary);
	g_free(file->temporary);
	errno = code;
}
