#include "base/file/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_STACK_BYTES (64 << 10)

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

struct link_request {
	const char *source, *temporary, *destination;
	int error;
};

/* linkat() cannot replace a file, so link under a temporary name and then rename. */
static void link_and_rename(struct link_request *request)
{
	if (linkat(AT_FDCWD, request->source, AT_FDCWD, request->temporary, AT_SYMLINK_FOLLOW) <
	    0) {
		request->error = errno;
	} else if (rename(request->temporary, request->destination) < 0) {
		request->error = errno;
		unlink(request->temporary);
	} else {
		request->error = 0;
	}
}

static int run_link_child(void *request)
{
	setsid();
	link_and_rename(request);
	return 0;
}

/*
 * Runs link_and_rename() in a CLONE_VM child, which survives if we are killed between the two steps
 * and so leaves no temporary name behind. If clone() fails, runs it in this process.
 */
static void link_and_rename_in_child(struct link_request *request)
{
	g_autofree char *stack = g_malloc(CHILD_STACK_BYTES);
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t child = clone(run_link_child, stack + CHILD_STACK_BYTES,
			    CLONE_VM | CLONE_VFORK | CLONE_FILES, request);

	if (child < 0)
		link_and_rename(request);
	else
		waitpid(child, NULL, __WCLONE);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool link_into_place(int fd, const char *destination)
{
	g_autofree char *self = g_strdup_printf("/proc/self/fd/%d", fd);

	if (linkat(AT_FDCWD, self, AT_FDCWD, destination, AT_SYMLINK_FOLLOW) == 0)
		return true;
	if (errno != EEXIST)
		return false;

	g_autofree char *folder = g_path_get_dirname(destination);
	g_autofree char *temporary = g_strdup_printf("%s/.transect-%08x", folder, g_random_int());
	struct link_request request = { self, temporary, destination, EINTR };

	link_and_rename_in_child(&request);
	errno = request.error;
	return !request.error;
}

bool atomic_file_commit(struct atomic_file *file)
{
	if (!file->temporary)
		return link_into_place(file->fd, file->destination);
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
