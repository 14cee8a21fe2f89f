/* The ids by which a thread of another process is known inside that process. */
#pragma once

#include "base/memory/page_cache.h"

struct native_thread {
	uint64_t pointer; /* its thread pointer, which is pthread_self(); 0 if unknown */
	pid_t own_tid; /* in its own PID namespace */
	bool is_main; /* the first of its process, or the one that forked it */
};

/*
 * Returns false if the process has no such thread. The thread is not stopped. Only glibc's threads
 * have a known `pointer`. `memory` must be that process's, and is set to read through this thread.
 */
bool native_thread_find(pid_t pid, pid_t tid, struct page_cache *memory,
			struct native_thread *thread);
