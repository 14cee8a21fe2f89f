#include "backend/polled.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "base/process_memory.h"
#include "base/procfs.h"

/* By the link's text, since stat() could hang in a file system. So a named pipe is a "device". */
static u32 type_of(pid_t tid, int descriptor)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", tid, descriptor);
	g_autofree char *link = g_file_read_link(path, NULL);

	if (!link || g_str_has_prefix(link, "anon_inode:"))
		return 0;
	if (g_str_has_prefix(link, "socket:"))
		return POLLS_SOCKET;
	return g_str_has_prefix(link, "pipe:") ? POLLS_PIPE : POLLS_DEVICE;
}

u32 polled_types_read(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/syscall", tid);
	g_autofree char *text = procfs_read_file(path);
	struct pollfd polled[POLLED_DESCRIPTORS_MAX];
	char *at = text;
	long call = text ? strtol(at, &at, 10) : -1;
	u32 types = 0;

	/* A poll that a stop interrupted is resumed with its arguments still in place. */
	if (call != SYS_poll && call != SYS_ppoll && call != SYS_restart_syscall)
		return 0;

	u64 address = strtoull(at, &at, 0);
	u64 count = strtoull(at, &at, 0);

	if (count > POLLED_DESCRIPTORS_MAX ||
	    !memory_read(tid, polled, count * sizeof(*polled), address))
		return 0;
	for (u64 index = 0; index < count; index++)
		types |= type_of(tid, polled[index].fd);
	return types;
}
