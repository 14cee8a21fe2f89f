/* What Python serves from memory of its own, and malloc never sees. */
#include <stdint.h>
#include <string.h>

#include "runtime/python/shim/shim.h"
#include "shim/heap/heap.h"

#define PYMALLOC_MAX_BYTES 512

static struct python_wrapper memory = { PY_MEMORY_DOMAIN }, object = { PY_OBJECT_DOMAIN };
static size_t largest; /* anything above it goes on to malloc */
static bool is_wanted, is_settled = true, is_over_another;

static __attribute__((noinline)) void *allocate_slowly(void *context, size_t size,
						       const struct py_allocator *inner)
{
	void *block = inner->malloc(context, size);

	return size <= largest && heap_is_due(size) ? heap_allocated(block, size) : block;
}

static __attribute__((noinline)) void free_slowly(void *context, void *block,
						  const struct py_allocator *inner)
{
	heap_freeing(block);
	inner->free(context, block);
}

#define DEFINE_HOOKS(domain)                                                                       \
	static void *domain##_malloc(void *context, size_t size)                                   \
	{                                                                                          \
		if (COUNTERS_UNLIKELY(size > PYMALLOC_MAX_BYTES || heap_is_due(size)))             \
			return allocate_slowly(context, size, &(domain).inner);                    \
		return (domain).inner.malloc(context, size);                                       \
	}                                                                                          \
	static void *domain##_calloc(void *context, size_t count, size_t size)                     \
	{                                                                                          \
		if (count * size <= largest && heap_is_due(count * size))                          \
			return heap_allocated((domain).inner.calloc(context, count, size),         \
					      count * size);                                       \
		return (domain).inner.calloc(context, count, size);                                \
	}                                                                                          \
	static void *domain##_realloc(void *context, void *block, size_t size)                     \
	{                                                                                          \
		python_wrapper_reached(&(domain));                                                 \
		return heap_resize((domain).inner.realloc, context, block, size);                  \
	}                                                                                          \
	static void domain##_free(void *context, void *block)                                      \
	{                                                                                          \
		if (heap_may_be_sampled(block))                                                    \
			free_slowly(context, block, &(domain).inner);                              \
		else                                                                               \
			(domain).inner.free(context, block);                                       \
	}

/*
 * pymalloc, under the GIL, allows better. It passes what is too large on to malloc, and any block
 * that is not its own to free. So a sampled block is made too large, and frees need no hook here.
 */
static u64 bytes_to_sample;

/* Keeps malloc's own hooks from sampling, until the result is put back. They still see frees. */
static struct heap_local pass_over(void)
{
	struct heap_local kept = heap_local;

	heap_local.bytes_to_sample = ~0ULL;
	heap_local.epoch = heap_epoch;
	return kept;
}

static __attribute__((noinline)) void *sample_small(const struct py_allocator *inner, void *context,
						    size_t size, bool is_zeroed)
{
	/* A large block is counted by malloc. Whether it would have been due here has no bearing.
	 */
	if (!heap_redraw(&bytes_to_sample) || size > PYMALLOC_MAX_BYTES)
		return is_zeroed ? inner->calloc(context, 1, size) : inner->malloc(context, size);

	struct heap_local kept = pass_over();
	void *block = is_zeroed ? inner->calloc(context, 1, PYMALLOC_MAX_BYTES + 1)
				: inner->malloc(context, PYMALLOC_MAX_BYTES + 1);

	heap_local = kept;
	return heap_announce(block, size);
}

static void *resize_small(const struct py_allocator *inner, void *context, void *block, size_t size)
{
	bool is_due = __builtin_sub_overflow(bytes_to_sample, size, &bytes_to_sample) &&
		      heap_redraw(&bytes_to_sample);

	if (size > PYMALLOC_MAX_BYTES)
		return inner->realloc(context, block, size);

	struct heap_local kept = pass_over();

	block = inner->realloc(context, block, is_due ? PYMALLOC_MAX_BYTES + 1 : size);
	heap_local = kept;
	return is_due ? heap_announce(block, size) : block;
}

#define DEFINE_PYMALLOC_HOOKS(domain)                                                              \
	static void *domain##_small_malloc(void *context, size_t size)                             \
	{                                                                                          \
		if (COUNTERS_UNLIKELY(                                                             \
			    __builtin_sub_overflow(bytes_to_sample, size, &bytes_to_sample)))      \
			return sample_small(&(domain).inner, context, size, false);                \
		return (domain).inner.malloc(context, size);                                       \
	}                                                                                          \
	static void *domain##_small_calloc(void *context, size_t count, size_t size)               \
	{                                                                                          \
		size_t bytes;                                                                      \
                                                                                                   \
		if (!__builtin_mul_overflow(count, size, &bytes) &&                                \
		    __builtin_sub_overflow(bytes_to_sample, bytes, &bytes_to_sample))              \
			return sample_small(&(domain).inner, context, bytes, true);                \
		return (domain).inner.calloc(context, count, size);                                \
	}                                                                                          \
	static void *domain##_small_realloc(void *context, void *block, size_t size)               \
	{                                                                                          \
		python_wrapper_reached(&(domain));                                                 \
		return resize_small(&(domain).inner, context, block, size);                        \
	}

DEFINE_HOOKS(memory)
DEFINE_HOOKS(object)
DEFINE_PYMALLOC_HOOKS(memory)
DEFINE_PYMALLOC_HOOKS(object)

static const struct {
	struct python_wrapper *wrapper;
	struct py_allocator general, small;
} domains[] = {
	{ &memory,
	  { NULL, memory_malloc, memory_calloc, memory_realloc, memory_free },
	  { NULL, memory_small_malloc, memory_small_calloc, memory_small_realloc } },
	{ &object,
	  { NULL, object_malloc, object_calloc, object_realloc, object_free },
	  { NULL, object_small_malloc, object_small_calloc, object_small_realloc } },
};

/* Under PYTHONMALLOC=malloc, the hooks of malloc see everything. */
static bool uses_malloc(const char *name)
{
	if (name)
		return strncmp(name, "malloc", strlen("malloc")) == 0;
	return python_allocator(PY_OBJECT_DOMAIN).malloc ==
		       python_allocator(PY_RAW_DOMAIN).malloc &&
	       !python_allocator_is_foreign();
}

static void wrap(void)
{
	const char *name = python_allocator_name();
	bool is_pymalloc = name && strcmp(name, "pymalloc") == 0 && !python.version.free_threaded;
	bool is_foreign = python_allocator_is_foreign();

	if (uses_malloc(name))
		return;
	for (size_t index = 0; index < SHIM_COUNT(domains); index++) {
		if (python_wrapper_is_on(domains[index].wrapper))
			continue;
		largest = python.version.free_threaded || (name && strstr(name, "mimalloc"))
				  ? SIZE_MAX
				  : PYMALLOC_MAX_BYTES;
		is_over_another = is_foreign;
		python_wrap(domains[index].wrapper,
			    is_pymalloc ? &domains[index].small : &domains[index].general);
	}
}

static void unwrap(void)
{
	python_unwrap(&memory);
	python_unwrap(&object);
}

/* These functions of sys report nothing of an allocator that has hooks. */
static py_unary *real__debugmallocstats, *real_getallocatedblocks;

static struct py_object *call_unwrapped(py_unary *function, struct py_object *module)
{
	if (!object.was_set || !python_is_in_main_interpreter(python.current_thread()))
		return function(module, NULL);
	unwrap();

	struct py_object *result = function(module, NULL);

	wrap();
	return result;
}

static struct py_object *on__debugmallocstats(struct py_object *module, struct py_object *unused)
{
	return call_unwrapped(real__debugmallocstats, module);
}

static struct py_object *on_getallocatedblocks(struct py_object *module, struct py_object *unused)
{
	return call_unwrapped(real_getallocatedblocks, module);
}

static struct python_interception statistics[] = {
	PYTHON_INTERCEPTION(_debugmallocstats, PY_METHOD_NO_ARGUMENTS),
	PYTHON_INTERCEPTION(getallocatedblocks, PY_METHOD_NO_ARGUMENTS),
	{ 0 },
};

static void intercept_statistics(void)
{
	if (is_wanted && !python.version.free_threaded)
		python_intercept(python_module("sys"), statistics);
}

/* Without the GIL, a change could interleave with tracemalloc.start() or tracemalloc.stop(). */
static void settle(void)
{
	if (__atomic_exchange_n(&is_settled, true, __ATOMIC_SEQ_CST))
		return;
	python_stop_other_threads();
	heap_redraw(&bytes_to_sample);
	if (is_wanted) {
		wrap();
	} else {
		unwrap();
		python_end_interceptions(statistics);
	}
	python_resume_other_threads();
}

static void want(bool hooks)
{
	is_wanted = hooks;
	__atomic_store_n(&is_settled, false, __ATOMIC_SEQ_CST);
}

/* The interpreter is starting, and has one thread. */
void python_hook_heap(void)
{
	is_wanted = true;
	heap_redraw(&bytes_to_sample);
	wrap();
	intercept_statistics();
}

static void begin(void)
{
	settle();
	intercept_statistics();
}

void python_hook_heap_later(void)
{
	want(true);
	python_defer_from_injection(begin);
}

void python_unhook_heap(void)
{
	want(false);
	python_defer(settle);
}

/* When the wrapper under ours is removed, ours goes with it. */
static void regain(void)
{
	if (!is_wanted || !is_settled || python_wrapper_is_on(&object))
		return;
	heap_lose(SHM_LOST_ALLOCATOR);
	want(true);
	settle();
}

void python_mend_heap(void)
{
	if (!is_wanted || (is_settled && !is_over_another) || !Py_IsInitialized())
		return;

	struct py_thread *thread = python.current_thread();
	bool holds_gil = !python.version.free_threaded &&
			 thread == PyGILState_GetThisThreadState() &&
			 python_is_in_main_interpreter(thread);

	/* One long call of a function in C would keep the job waiting. */
	if (!is_settled && holds_gil)
		settle();
	else if (is_settled && (!holds_gil || !python_allocator_is_foreign()))
		python_defer(regain);
}
