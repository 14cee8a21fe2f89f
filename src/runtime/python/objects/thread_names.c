/* A thread's name is `threading._active[pthread_self()]._name`. */
#include "runtime/python/objects/reader.h"

/* Without a thread pointer, only so many of the newest threads are searched. */
#define SEARCHED_THREADS_MAX 1024

struct hints {
	struct python_hint module, active, native_id, name;
};

static bool has_native_id(const struct python_reader *reader, struct hints *hints, u64 object,
			  pid_t own_tid)
{
	s64 id;

	return python_read_int(reader,
			       python_attribute(reader, object, "_native_id", &hints->native_id),
			       &id) &&
	       id == own_tid;
}

static u64 search_by_native_id(const struct python_reader *reader, struct hints *hints,
			       const struct python_dict *active, pid_t own_tid)
{
	u64 count = MIN(active->count, SEARCHED_THREADS_MAX);

	for (u64 back = 1; back <= count && !page_cache_is_spent(reader->memory); back++) {
		struct python_entry entry = python_dict_entry(reader, active, active->count - back);
		s64 ident;

		/* Under gevent an ident may be a greenlet. Only a thread's points to itself. */
		if (has_native_id(reader, hints, entry.value, own_tid) &&
		    python_read_int(reader, entry.key, &ident) &&
		    page_cache_word(reader->memory, ident) == (u64)ident)
			return entry.value;
	}
	return 0;
}

static u64 find_thread(const struct python_reader *reader, struct hints *hints,
		       const struct native_thread *thread)
{
	u64 module = python_module(reader, "threading", &hints->module);
	struct python_dict active = python_open_dict(
		reader, python_attribute(reader, module, "_active", &hints->active));

	if (!thread->pointer)
		return search_by_native_id(reader, hints, &active, thread->own_tid);

	u64 object = python_dict_find_int(reader, &active, thread->pointer);

	/*
	 * A _DummyThread outlives its thread, whose pointer is then used again. A thread that has
	 * forked keeps its old `_native_id` in most versions.
	 */
	return thread->is_main || has_native_id(reader, hints, object, thread->own_tid) ? object
											: 0;
}

char *python_read_thread_name(const struct live_runtime *live, const struct native_thread *thread)
{
	struct python_reader reader = python_reader_of(live);
	struct hints *hints = STORED_AS(struct hints, live->hints->words);
	u64 object = find_thread(&reader, hints, thread);

	return python_read_str(&reader, python_attribute(&reader, object, "_name", &hints->name),
			       RUNTIME_THREAD_NAME_MAX);
}
