/*
 * Adds a pending call without waiting for a lock. Py_AddPendingCall() can deadlock in a thread that
 * injection has interrupted, and only the main thread runs the calls that it adds.
 */
#include "runtime/python/shim/shim.h"

#pragma weak pthread_mutex_trylock
#pragma weak pthread_mutex_unlock

/* Other threads hold these locks briefly. The interrupted thread cannot release one. */
#define LOCK_TRIES 2000

static bool try_mutex(u8 *mutex)
{
	for (int tries = 0; tries < LOCK_TRIES; tries++) {
		u8 unlocked = 0;

		if (__atomic_compare_exchange_n(mutex, &unlocked, 1, false, __ATOMIC_ACQUIRE,
						__ATOMIC_RELAXED))
			return true;
	}
	return false;
}

/* Up to 3.12. A lock that has just been free is not held by this thread, so waiting is safe. */
static bool add_by_interpreter(void *interpreter, int (*function)(void *context))
{
	void *lock = python_field(interpreter, python.offsets.pending_lock);

	for (int tries = 0; lock && tries < LOCK_TRIES; tries++) {
		if (PyThread_acquire_lock(lock, false)) {
			PyThread_release_lock(lock);
			return _PyEval_AddPendingCall(interpreter, function, NULL, false) == 0;
		}
	}
	return false;
}

/* From 3.13 _PyEval_AddPendingCall() also takes the GIL's mutex, whose holder may wait for us. */
static bool add_directly(struct py_pending_calls *pending, int (*function)(void *context))
{
	if (!try_mutex(&pending->mutex))
		return false;

	bool has_room = pending->count < pending->limit;

	if (has_room) {
		pending->calls[pending->next] = (struct py_pending_call){ function };
		pending->next = (pending->next + 1) % PY_PENDING_CALLS;
		__atomic_fetch_add(&pending->count, 1, __ATOMIC_SEQ_CST);
	}
	PyMutex_Unlock(&pending->mutex);
	return has_room;
}

bool python_add_pending_call(int (*function)(void *context))
{
	struct py_evaluation *interpreter = PyInterpreterState_Main();

	return python.version.minor < 13 ? add_by_interpreter(interpreter, function)
					 : add_directly(&interpreter->pending, function);
}

static void interrupt(struct py_thread *thread)
{
	if (python_is_in_main_interpreter(thread))
		__atomic_fetch_or((u64 *)((char *)thread + PY_THREAD_EVAL_BREAKER),
				  PY_CALLS_TO_DO_BIT, __ATOMIC_SEQ_CST);
}

/* Any other thread looks for pending calls as it takes the GIL. */
static bool interrupt_gil_holder(struct py_gil *gil)
{
	for (int tries = 0; tries < LOCK_TRIES; tries++) {
		if (pthread_mutex_trylock(&gil->mutex) == 0) {
			if (gil->locked > 0)
				interrupt(gil->last_holder);
			pthread_mutex_unlock(&gil->mutex);
			return true;
		}
	}
	return false;
}

static bool interrupt_all_threads(void *interpreter)
{
	u8 *mutex = (u8 *)_PyRuntime + python.version.layout.runtime.interpreters -
		    PY_HEAD_MUTEX_DISTANCE;

	if (!try_mutex(mutex))
		return false;
	for (struct py_thread *thread = PyInterpreterState_ThreadHead(interpreter); thread;
	     thread = PyThreadState_Next(thread))
		interrupt(thread);
	PyMutex_Unlock(mutex);
	return true;
}

bool python_signal_pending_calls(void)
{
	struct py_evaluation *interpreter = PyInterpreterState_Main();

	if (python.version.minor < 13)
		return true;
	if (python.version.free_threaded ? interrupt_all_threads(interpreter)
					 : interrupt_gil_holder(interpreter->gil))
		return true;
	/* This thread may be the one that holds the lock. */
	interrupt(PyGILState_GetThisThreadState());
	return false;
}
