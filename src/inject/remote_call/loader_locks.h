/*
 * The locks of glibc's dynamic loader: dl_load_lock, dl_load_write_lock (for the link_map list) and
 * dl_load_tls_lock.
 *
 * A thread that holds one can run the program's code, in a constructor or a dl_iterate_phdr()
 * callback, and there wait for a lock that our tracee holds. So the tracee must never block on
 * them: it tries to lock them all before a remote call, and skips the call if it cannot.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "abi/types.h"

/* `state` is _rtld_global. Returns the array of mutexes in it, which may be empty. */
struct span loader_locks_find(pid_t tid, struct span state);

bool loader_locks_are_held(pid_t tid, struct span locks);

/*
 * fork() does not reset dl_load_write_lock in the child. This unlocks it in each child that another
 * thread forked while the thread `owner` held it. `owner` is a tid in the process's own PID
 * namespace. `debug` is _r_debug, whose state is reset too, since the child's next dlopen() asserts
 * that it is RT_CONSISTENT.
 */
void loader_locks_unlock_in_children(pid_t pid, struct span locks, u64 debug, pid_t owner);
