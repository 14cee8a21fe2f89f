#include "base/file/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/procfs.h"

void handle_close(const int *fd)
{
	int code = errno;

	if (*fd >= 0)
		close(*fd);
	errno = code;
}

int handle_reopen(int handle, int flags)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", handle);

	if (handle >= 0)
		return open(path, flags | O_CLOEXEC);
	errno = ENOENT;
	return -1;
}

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
	AUTO_CLOSE int root = open(root_path, O_PATH | O_CLOEXEC);

	return root < 0 ? -1 : look_up(root, path, resolve);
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
	AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	return pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, number, 0);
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
	AUTO_CLOSE int copy = handle_copy_descriptor(pid, number);

	return copy < 0 ? -1 : handle_reopen(copy, O_PATH);
}

int handle_reopen_regular(int handle, struct stat *status)
{
	if (handle < 0)
		return -1;

	/* Without O_NONBLOCK, open() would wait for the holder of a file lease to release it. */
	int fd = fstat(handle, status) == 0 && S_ISREG(status->st_mode)
			 ? handle_reopen(handle, O_RDONLY | O_NONBLOCK)
			 : -1;

	close(handle);
	return fd;
}

int handle_open_regular(const char *path)
{
	return handle_reopen_regular(open(path, O_PATH | O_CLOEXEC), &(struct stat){ 0 });
}
