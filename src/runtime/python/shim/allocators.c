/*
 * Wraps an allocator beside other users of PyMem_SetAllocator(). Each of those restores what it
 * found, which drops every wrapper that was added later. tracemalloc does so all the time, so the
 * shim's wrappers go underneath it, into the copies that it calls and later restores.
 */
#include "runtime/python/shim/shim.h"

/* NULL unless tracemalloc's hooks are the outermost. */
static struct py_tracemalloc_saved *find_tracemalloc(void)
{
	struct py_allocator memory, raw, object;

	PyMem_GetAllocator(PY_MEMORY_DOMAIN, &memory);
	PyMem_GetAllocator(PY_RAW_DOMAIN, &raw);
	PyMem_GetAllocator(PY_OBJECT_DOMAIN, &object);

	struct py_tracemalloc_saved *saved = memory.context;

	if (!saved || raw.context != &saved->raw || object.context != &saved->object ||
	    memory.malloc != object.malloc || memory.free != object.free)
		return NULL;
	return saved;
}

static struct py_allocator *saved_by_tracemalloc(int domain)
{
	struct py_tracemalloc_saved *saved = find_tracemalloc();

	if (!saved)
		return NULL;
	if (domain == PY_RAW_DOMAIN)
		return &saved->raw;
	return domain == PY_MEMORY_DOMAIN ? &saved->memory : &saved->object;
}

struct py_allocator python_allocator(int domain)
{
	const struct py_allocator *saved = saved_by_tracemalloc(domain);
	struct py_allocator present;

	if (saved)
		return *saved;
	PyMem_GetAllocator(domain, &present);
	return present;
}

static void set_allocator(int domain, struct py_allocator *allocator)
{
	struct py_allocator *saved = saved_by_tracemalloc(domain);

	if (saved)
		*saved = *allocator;
	else
		PyMem_SetAllocator(domain, allocator);
}

const char *python_allocator_name(void)
{
	return _PyMem_GetCurrentAllocatorName ? _PyMem_GetCurrentAllocatorName() : NULL;
}

bool python_allocator_is_foreign(void)
{
	return !python_allocator_name() && !find_tracemalloc();
}

static bool is_outermost(const struct python_wrapper *wrapper)
{
	struct py_allocator present = python_allocator(wrapper->domain);

	return present.malloc == wrapper->hooks.malloc && present.free == wrapper->hooks.free;
}

bool python_wrapper_is_on(struct python_wrapper *wrapper)
{
	if (!wrapper->was_set || python_allocator_name())
		return false;
	if (is_outermost(wrapper))
		return true;

	/* Only a test call shows whether someone else's wrapper forwards to this one. */
	struct py_allocator present = python_allocator(wrapper->domain);

	wrapper->was_reached = false;
	present.free(present.context, present.realloc(present.context, NULL, 1));
	return wrapper->was_reached;
}

void python_wrap(struct python_wrapper *wrapper, const struct py_allocator *hooks)
{
	struct py_allocator inner = python_allocator(wrapper->domain);

	wrapper->inner = inner;
	/* Keep the context, so that a thread that sees half of the update is still safe. */
	wrapper->hooks =
		(struct py_allocator){ inner.context, hooks->malloc ?: inner.malloc,
				       hooks->calloc ?: inner.calloc,
				       hooks->realloc ?: inner.realloc, hooks->free ?: inner.free };
	wrapper->was_set = true;
	__atomic_thread_fence(__ATOMIC_RELEASE);
	set_allocator(wrapper->domain, &wrapper->hooks);
}

void python_unwrap(struct python_wrapper *wrapper)
{
	if (!wrapper->was_set || !is_outermost(wrapper))
		return;
	set_allocator(wrapper->domain, &wrapper->inner);
	wrapper->was_set = false;
}

void python_stop_other_threads(void)
{
	if (python.version.free_threaded && _PyEval_StopTheWorld)
		_PyEval_StopTheWorld(PyInterpreterState_Main());
}

void python_resume_other_threads(void)
{
	if (python.version.free_threaded && _PyEval_StopTheWorld)
		_PyEval_StartTheWorld(PyInterpreterState_Main());
}
