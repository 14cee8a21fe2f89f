/* Finds the sampled thread's PyThreadState, and whether it holds or awaits the GIL. */
#include "runtime/python/walk/walk.h"
#include "walk/tls.h"

#define THREAD_SEARCH_MAX 4096

/* Py_tss_t */
struct thread_key {
	s32 created;
	u32 key;
};

/* Reads a PyThreadState, and checks its thread_id: in glibc and musl, the thread pointer. */
WALK_INLINE bool load_if_ours(struct walk *walk, u64 thread)
{
	u64 thread_id = python_layout(walk)->thread.thread_id;

	return thread && walk_read_object(walk, thread, thread_id + sizeof(u64)) &&
	       walk_object_field(walk, thread_id) == walk->thread_pointer;
}

WALK_FUNCTION int python_search_thread(struct walk *walk)
{
	if (!walk)
		return WALK_STOP;

	u64 thread = python_state(walk)->thread;

	if (!thread || load_if_ours(walk, thread))
		return WALK_STOP;
	python_state(walk)->thread =
		walk_read_word(walk, thread + python_layout(walk)->thread.next);
	return WALK_CONTINUE;
}
WALK_DEFINE_LOOP(python_search_thread)

int python_find_thread(struct walk *walk)
{
	if (!walk)
		return false;

	const struct python_process *process = python_process(walk);
	const struct python_layout *layout = &process->layout;
	struct thread_key key;

	/* Up to 3.11 the TSS key gives a thread's first state, not its current subinterpreter's. */
	if (layout->runtime.gil_holder &&
	    load_if_ours(walk, walk_read_word(walk, process->runtime + layout->runtime.gil_holder)))
		return true;

	switch (process->thread_lookup) {
	case PYTHON_THREAD_BY_KEY:
		return walk_read(walk, &key, sizeof(key),
				 process->runtime + layout->runtime.thread_key) &&
		       key.created && load_if_ours(walk, tls_key_value(walk, key.key));
	case PYTHON_THREAD_BY_TLS:
		return load_if_ours(walk, tls_variable_value(walk, &process->thread_state));
	default:
		break;
	}

	u64 interpreter = walk_read_word(walk, process->runtime + layout->runtime.interpreters);

	python_state(walk)->thread =
		walk_read_word(walk, interpreter + layout->interpreter.threads);
	python_search_thread_loop(walk, THREAD_SEARCH_MAX);
	return load_if_ours(walk, python_state(walk)->thread);
}

int walk_python_lock(struct walk *walk)
{
	if (!walk || !python_process(walk)->runtime_bytes)
		return LOCK_NONE;

	const struct python_process *process = python_process(walk);
	u64 holder = process->layout.runtime.gil_holder;

	/* The main interpreter's GIL is part of _PyRuntime, and nothing else in that is a futex. */
	if (walk->futex - process->runtime < process->runtime_bytes)
		return LOCK_AWAITED;
	if (holder)
		holder = walk_read_word(walk, process->runtime + holder);
	else if (process->knows_attached)
		holder = tls_variable_value(walk, &process->attached);
	if (!load_if_ours(walk, holder))
		return LOCK_NONE;

	u64 gil = process->layout.interpreter.gil;

	walk->sample.held_lock =
		gil ? walk_read_word(walk, walk_object_field(walk, PYTHON_THREAD_INTERPRETER) + gil)
		    : process->runtime;
	return LOCK_HELD;
}
