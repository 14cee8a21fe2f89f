#include "inject/remote_call/loader_locks.h"

#include <link.h>
#include <pthread.h>

#include "base/process_memory.h"
#include "base/procfs.h"
#include "inject/remote_call/held_thread.h"
#include "inject/remote_call/stub_layout.h"

#define STATE_MAX_BYTES 16384
#define LOCKS_MIN 2 /* glibc 2.35 added the third */
#define LOCKS_MAX 3
/* Time for a fork() that has already copied the memory to make its child visible in /proc. */
#define FORK_SETTLE_US 1000

/* This layout is part of glibc's ABI. */
typedef struct __pthread_mutex_s mutex_layout;
_Static_assert(sizeof(mutex_layout) == STUB_MUTEX_BYTES, "the stub steps through the locks");

static bool is_recursive_mutex(const mutex_layout *mutex)
{
	return mutex->__kind == PTHREAD_MUTEX_RECURSIVE && (unsigned int)mutex->__lock <= 2 &&
	       mutex->__nusers <= 1 && !mutex->__list.__prev && !mutex->__list.__next;
}

/* The offset varies by glibc release, but no other recursive mutexes are adjacent in the struct. */
struct span loader_locks_find(pid_t tid, struct span state)
{
	size_t size = MIN(state.size, STATE_MAX_BYTES);
	g_autofree u8 *bytes = g_malloc(size);

	if (!size || !memory_read(tid, bytes, size, state.address))
		return (struct span){ 0 };
	for (size_t offset = 0; offset + LOCKS_MAX * sizeof(mutex_layout) <= size;
	     offset += sizeof(u64)) {
		size_t count = 0;

		while (count < LOCKS_MAX &&
		       is_recursive_mutex((mutex_layout *)(bytes + offset) + count))
			count++;
		if (count >= LOCKS_MIN)
			return (struct span){ state.address + offset,
					      count * sizeof(mutex_layout) };
	}
	return (struct span){ 0 };
}

bool loader_locks_are_held(pid_t tid, struct span locks)
{
	mutex_layout mutexes[LOCKS_MAX] = { 0 };
	bool is_held = false;

	memory_read(tid, mutexes, locks.size, locks.address);
	for (size_t index = 0; index < LOCKS_MAX; index++)
		is_held |= mutexes[index].__lock;
	return is_held;
}

/* The ptrace stop makes a thread that is already waiting for the mutex check it again. */
static void unlock_in_child(pid_t child, u64 address, u64 debug, pid_t owner)
{
	mutex_layout mutex;
	struct held_thread thread;

	if (!memory_read(child, &mutex, sizeof(mutex), address) || !is_recursive_mutex(&mutex) ||
	    mutex.__owner != owner || !held_thread_begin(&thread, child))
		return;
	held_thread_write(&thread, address, &(mutex_layout){ .__kind = PTHREAD_MUTEX_RECURSIVE },
			  sizeof(mutex));
	held_thread_write(&thread, debug + offsetof(struct r_debug, r_state),
			  &(int){ RT_CONSISTENT }, sizeof(int));
	held_thread_end(&thread);
}

void loader_locks_unlock_in_children(pid_t pid, struct span locks, u64 debug, pid_t owner)
{
	g_autoptr(GArray) threads = procfs_threads(pid);

	if (!locks.size || threads->len < 2)
		return;
	g_usleep(FORK_SETTLE_US);

	g_autoptr(GArray) family = g_array_append_val(g_array_new(false, false, sizeof(pid)), pid);

	procfs_add_descendants_quickly(family);
	for (guint index = 1; index < family->len; index++)
		unlock_in_child(g_array_index(family, pid_t, index),
				locks.address + sizeof(mutex_layout), debug, owner);
}
