#include "backend/awaited.h"

#include <linux/futex.h>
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
		return AWAITS_SOCKET;
	return g_str_has_prefix(link, "pipe:") ? AWAITS_PIPE : AWAITS_DEVICE;
}

static u32 read_poll(pid_t tid, u64 address, u64 count)
{
	struct pollfd polled[POLLED_DESCRIPTORS_MAX];
	u32 types = 0;

	if (count > POLLED_DESCRIPTORS_MAX ||
	    !memory_read(tid, polled, count * sizeof(*polled), address))
		return 0;
	for (u64 index = 0; index < count; index++)
		types |= type_of(tid, polled[index].fd);
	return types;
}

static u32 read_futex(pid_t tid, u64 futex)
{
	u64 head[THREAD_HEAD_WORDS], address = futex - THREAD_TID_OFFSET;

	if (!memory_read(tid, head, sizeof(head), address))
		return 0;
	return thread_head_is_at(head, address) ? AWAITS_THREAD : 0;
}

u32 awaited_types_read(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/syscall", tid);
	g_autofree char *text = procfs_read_file(path);
	char *at = text;

	if (!text || !g_ascii_isdigit(*text))
		return 0;

	long call = strtol(at, &at, 10);
	u64 first = strtoull(at, &at, 0);
	u64 second = strtoull(at, &at, 0);

	if (call == SYS_futex)
		return second & FUTEX_PRIVATE_FLAG ? 0 : read_futex(tid, first);
	/* A poll that a stop interrupted is resumed with its arguments still in place. */
	return call == SYS_poll || call == SYS_ppoll || call == SYS_restart_syscall
		       ? read_poll(tid, first, second)
		       : 0;
}
