#include "base/file/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/procfs.h"

static int look_up(int root, const char *path, uint64_t resolve)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | resolve };

	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

int handle_inside(int root, const char *path)
{
	return look_up(root, path, 0);
}

static int look_up_in_root_of(pid_t pid, const char *path, uint64_t resolve)
{
	g_autofree char *root_path = g_strdup_printf("/proc/%d/root", procfs_live_thread(pid));
	int root = open(root_path, O_PATH | O_CLOEXEC);

	if (root < 0)
		return -1;

	int handle = look_up(root, path, resolve);

	close(root);
	return handle;
}

int handle_in_root_of(pid_t pid, const char *path)
{
	return look_up_in_root_of(pid, path, 0);
}

int handle_cached_in_root_of(pid_t pid, const char *path)
{
	return look_up_in_root_of(pid, path, RESOLVE_CACHED | RESOLVE_NO_SYMLINKS);
}

int handle_copy_descriptor(pid_t pid, int number)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (pidfd < 0)
		return -1;

	int copy = (int)syscall(SYS_pidfd_getfd, pidfd, number, 0);

	close(pidfd);
	return copy;
}

int handle_of_descriptor(pid_t pid, int number)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", procfs_live_thread(pid), number);
	int handle = open(path, O_PATH | O_CLOEXEC);

	if (handle >= 0 || errno != EACCES)
		return handle;

	/*
	 * Only the process's user may search /proc/PID/fd. pidfd_getfd() needs only ptrace access.
	 */
	int copy = handle_copy_descriptor(pid, number);
	g_autofree char *own = g_strdup_printf("/proc/self/fd/%d", copy);

	if (copy >= 0) {
		handle = open(own, O_PATH | O_CLOEXEC);
		close(copy);
	}
	return handle;
}

int handle_reopen_regular(int handle, struct stat *status)
{
	if (handle < 0)
		return -1;

	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", handle);
	/* Without O_NONBLOCK, open() would wait for the holder of a file lease to release it. */
	int fd = fstat(handle, status) == 0 && S_ISREG(status->st_mode)
			 ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
			 : -1;

	close(handle);
	return fd;
}

int handle_open_regular(const char *path)
{
	return handle_reopen_regular(open(path, O_PATH | O_CLOEXEC), &(struct stat){ 0 });
}
