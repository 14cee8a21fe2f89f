#include "base/memory/native_thread.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/procfs.h"

/* Offsets in glibc's struct pthread, whose first word points to itself. */
#define GLIBC_TID 0x2d0
#define GLIBC_ROBUST_HEAD 0x2e0

bool native_thread_find(pid_t pid, pid_t tid, struct page_cache *memory,
			struct native_thread *thread)
{
	uint64_t head = 0;
	size_t head_bytes;

	*thread = (struct native_thread){ .is_main = pid == tid };
	page_cache_set_thread(memory, tid);
	/* Signal 0 is not sent. This checks that the tid has not gone to another process. */
	if (syscall(SYS_tgkill, pid, tid, 0) != 0 && errno == ESRCH)
		return false;
	/* glibc registers a list of robust mutexes for every thread, with its head in the struct.
	 */
	syscall(SYS_get_robust_list, tid, &head, &head_bytes);

	uint64_t pointer = head - GLIBC_ROBUST_HEAD;

	if (head > GLIBC_ROBUST_HEAD && page_cache_word(memory, pointer) == pointer &&
	    page_cache_read(memory, &thread->own_tid, sizeof(thread->own_tid), pointer + GLIBC_TID))
		thread->pointer = pointer;
	else
		thread->own_tid = procfs_namespace_tid(tid);
	return true;
}
