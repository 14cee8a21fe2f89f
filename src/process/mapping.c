#include "process/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "process/procfs.h"

/* "start-end perms offset major:minor inode   path" */
static bool parse_line(char *line, struct mapping *mapping)
{
	mapping->start = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	mapping->end = strtoull(line + 1, &line, 16);
	if (strnlen(line, 6) < 6 || line[3] != 'x')
		return false;
	mapping->offset = strtoull(line + 6, &line, 16);

	unsigned int major = strtoul(line, &line, 16);

	if (*line != ':')
		return false;
	mapping->device = makedev(major, strtoul(line + 1, &line, 16));
	mapping->inode = strtoull(line, &line, 10);
	line[strcspn(line, "\n")] = '\0';
	mapping->path = line + strspn(line, " ");
	/* [vsyscall] lies in the kernel's half, where the kernel emulates it. */
	return mapping->start <= INT64_MAX;
}

bool mapping_list(pid_t pid, mapping_callback *callback, void *context)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", procfs_live_thread(pid));
	FILE *file = fopen(path, "re");
	char *line = NULL;
	size_t capacity = 0;
	struct mapping mapping;

	if (!file)
		return false;
	while (getline(&line, &capacity, file) > 0)
		if (parse_line(line, &mapping))
			callback(&mapping, context);
	free(line);
	fclose(file);
	return true;
}

/* Turns an O_PATH handle, which cannot block on a FIFO or wake a device, into a readable one. */
static int reopen_if_mapped(int handle, const struct mapping *mapping, bool same_device)
{
	struct stat status;
	int fd = -1;

	if (handle < 0)
		return -1;
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) &&
	    status.st_ino == mapping->inode && (!same_device || status.st_dev == mapping->device)) {
		g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", handle);

		fd = open(path, O_RDONLY | O_CLOEXEC);
	}
	close(handle);
	return fd;
}

static int handle_in_root(pid_t tid, const char *path)
{
	g_autofree char *root_path = g_strdup_printf("/proc/%d/root", tid);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int root = open(root_path, O_PATH | O_CLOEXEC);

	if (root < 0)
		return -1;

	int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	close(root);
	return handle;
}

int mapping_open(pid_t pid, const struct mapping *mapping)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
						mapping->start, mapping->end);
	/* On overlayfs and btrfs, stat() gives another device than the mapping does. */
	int fd = reopen_if_mapped(open(link, O_PATH | O_CLOEXEC), mapping, false);

	if (fd < 0)
		fd = reopen_if_mapped(handle_in_root(procfs_live_thread(pid), mapping->path),
				      mapping, false);
	/* The process is gone. Device and inode together prove that ours is the same file. */
	if (fd < 0)
		fd = reopen_if_mapped(open(mapping->path, O_PATH | O_CLOEXEC), mapping, true);
	return fd;
}
