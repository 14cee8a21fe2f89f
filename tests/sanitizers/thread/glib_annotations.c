/*
 * Tells TSan how GLib synchronizes threads, which it does with futexes and atomics that TSan cannot
 * see. The linker sends each call of these functions here. GAsyncQueue, GThreadPool and G_LOCK are
 * built on them, and GRecMutex and GRWLock on pthreads, so those need nothing more.
 */
#include <sanitizer/tsan_interface.h>

#include <glib.h>

#define WRAPPED(name) extern __typeof__(name) __real_##name, __wrap_##name

WRAPPED(g_mutex_lock);
WRAPPED(g_mutex_trylock);
WRAPPED(g_mutex_unlock);
WRAPPED(g_cond_wait);
WRAPPED(g_cond_wait_until);
WRAPPED(g_atomic_ref_count_dec);
WRAPPED(g_async_queue_unref);
WRAPPED(g_once_init_leave);

void __wrap_g_mutex_lock(GMutex *mutex)
{
	__real_g_mutex_lock(mutex);
	__tsan_acquire(mutex);
}

gboolean __wrap_g_mutex_trylock(GMutex *mutex)
{
	gboolean locked = __real_g_mutex_trylock(mutex);

	if (locked)
		__tsan_acquire(mutex);
	return locked;
}

void __wrap_g_mutex_unlock(GMutex *mutex)
{
	__tsan_release(mutex);
	__real_g_mutex_unlock(mutex);
}

void __wrap_g_cond_wait(GCond *condition, GMutex *mutex)
{
	__tsan_release(mutex);
	__real_g_cond_wait(condition, mutex);
	__tsan_acquire(mutex);
}

gboolean __wrap_g_cond_wait_until(GCond *condition, GMutex *mutex, gint64 end_us)
{
	__tsan_release(mutex);

	gboolean signalled = __real_g_cond_wait_until(condition, mutex, end_us);

	__tsan_acquire(mutex);
	return signalled;
}

/* Whoever drops the last reference sees what the other holders did. */
gboolean __wrap_g_atomic_ref_count_dec(gatomicrefcount *count)
{
	__tsan_release(count);

	gboolean was_last = __real_g_atomic_ref_count_dec(count);

	if (was_last)
		__tsan_acquire(count);
	return was_last;
}

/* A queue counts its references inline, and frees its items without taking its lock. */
void __wrap_g_async_queue_unref(GAsyncQueue *queue)
{
	g_async_queue_lock(queue);
	g_async_queue_unlock(queue);
	__real_g_async_queue_unref(queue);
}

/* g_once_init_enter() is a macro, so TSan sees the load that pairs with this. */
void __wrap_g_once_init_leave(volatile void *location, gsize result)
{
	__tsan_release((void *)location);
	__real_g_once_init_leave(location, result);
}
