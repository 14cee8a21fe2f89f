#include "base/file/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

int cgroup_open(const char *path, GError **error)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs status;

	if (fd >= 0 && fstatfs(fd, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC)
		return fd;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
		    "cannot use cgroup %s: %s\n"
		    "Give a directory of the cgroup2 mount, such as /sys/fs/cgroup/system.slice.",
		    path, fd < 0 ? g_strerror(errno) : "it is not a version 2 cgroup");
	if (fd >= 0)
		close(fd);
	return -1;
}
