/*
 * The locks of glibc's dynamic loader: for loading, for its list of files, and for TLS.
 *
 * A thread that holds one can run the program's code, in a constructor or under dl_iterate_phdr(),
 * and there wait for a lock that the borrowed thread has. So the borrowed thread must never wait
 * for them: it tries to take them all before a call, and gives way if it cannot.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "abi/types.h"

/* `state` is _rtld_global. Returns the array of mutexes in it, which may be empty. */
struct span loader_locks_find(pid_t tid, struct span state);

bool loader_locks_are_held(pid_t tid, struct span locks);

/*
 * fork() does not free the lock of the list of files in the child. This does so, in each child that
 * another thread has forked while thread `owner` had it. `owner` is its id in its own namespace.
 * `debug` is _r_debug, whose state the child's next dlopen() asserts to be consistent.
 */
void loader_locks_free_in_children(pid_t pid, struct span locks, u64 debug, pid_t owner);
