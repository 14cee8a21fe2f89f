/* Samples the allocations that pymalloc or mimalloc serves, which malloc never sees. */
#include <stdint.h>
#include <string.h>

#include "runtime/python/shim/shim.h"
#include "shim/heap/heap.h"

#define PYMALLOC_MAX_BYTES 512

static struct python_wrapper memory = { PY_MEMORY_DOMAIN }, object = { PY_OBJECT_DOMAIN };
static size_t largest; /* larger requests are forwarded to malloc */
static bool is_wanted, is_applied = true, wraps_foreign;

static __attribute__((noinline)) void *allocate_slowly(void *context, size_t size,
						       const struct py_allocator *inner)
{
	void *block = inner->malloc(context, size);

	return size <= largest && heap_count_down(size) ? heap_allocated(block, size) : block;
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
		if (COUNTERS_UNLIKELY(size > PYMALLOC_MAX_BYTES || heap_count_down(size)))         \
			return allocate_slowly(context, size, &(domain).inner);                    \
		return (domain).inner.malloc(context, size);                                       \
	}                                                                                          \
	static void *domain##_calloc(void *context, size_t count, size_t size)                     \
	{                                                                                          \
		if (count * size <= largest && heap_count_down(count * size))                      \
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
 * pymalloc, under the GIL, allows cheaper hooks. It forwards large requests to malloc, and foreign
 * blocks to free. So a sampled block is made too large, and frees need no hook here.
 */
static u64 bytes_to_sample;

/* Stops malloc's hooks from sampling until the result is restored. They still see frees. */
static struct heap_local pause_malloc_sampling(void)
{
	struct heap_local saved = heap_local;

	heap_local.bytes_to_sample = ~0ULL;
	heap_local.epoch = heap_epoch;
	return saved;
}

static __attribute__((noinline)) void *sample_small(const struct py_allocator *inner, void *context,
						    size_t size, bool is_zeroed)
{
	/* malloc's hook counts a large block, whether or not it was due here. */
	if (!heap_redraw(&bytes_to_sample) || size > PYMALLOC_MAX_BYTES)
		return is_zeroed ? inner->calloc(context, 1, size) : inner->malloc(context, size);

	struct heap_local saved = pause_malloc_sampling();
	void *block = is_zeroed ? inner->calloc(context, 1, PYMALLOC_MAX_BYTES + 1)
				: inner->malloc(context, PYMALLOC_MAX_BYTES + 1);

	heap_local = saved;
	return heap_send_sample(block, size);
}

static void *resize_small(const struct py_allocator *inner, void *context, void *block, size_t size)
{
	bool is_due = __builtin_sub_overflow(bytes_to_sample, size, &bytes_to_sample) &&
		      heap_redraw(&bytes_to_sample);

	if (size > PYMALLOC_MAX_BYTES)
		return inner->realloc(context, block, size);

	struct heap_local saved = pause_malloc_sampling();

	block = inner->realloc(context, block, is_due ? PYMALLOC_MAX_BYTES + 1 : size);
	heap_local = saved;
	return is_due ? heap_send_sample(block, size) : block;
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
		wraps_foreign = is_foreign;
		python_wrap(domains[index].wrapper,
			    is_pymalloc ? &domains[index].small : &domains[index].general);
	}
}

static void unwrap(void)
{
	python_unwrap(&memory);
	python_unwrap(&object);
}

/* These functions of sys report nothing while the allocator is wrapped. */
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
static void apply_change(void)
{
	if (__atomic_exchange_n(&is_applied, true, __ATOMIC_SEQ_CST))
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

static void set_wanted(bool hooks)
{
	is_wanted = hooks;
	__atomic_store_n(&is_applied, false, __ATOMIC_SEQ_CST);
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
	apply_change();
	intercept_statistics();
}

void python_hook_heap_later(void)
{
	set_wanted(true);
	python_defer_from_injection(begin);
}

void python_unhook_heap(void)
{
	set_wanted(false);
	python_defer(apply_change);
}

/* Removing the wrapper beneath the shim's removes the shim's too. */
static void rewrap(void)
{
	if (!is_wanted || !is_applied || python_wrapper_is_on(&object))
		return;
	heap_lose(SHM_LOST_ALLOCATOR);
	set_wanted(true);
	apply_change();
}

void python_repair_heap(void)
{
	if (!is_wanted || (is_applied && !wraps_foreign) || !Py_IsInitialized())
		return;

	struct py_thread *thread = python.current_thread();
	bool holds_gil = !python.version.free_threaded &&
			 thread == PyGILState_GetThisThreadState() &&
			 python_is_in_main_interpreter(thread);

	/* Apply it now if possible: one long C call would delay the job. */
	if (!is_applied && holds_gil)
		apply_change();
	else if (is_applied && (!holds_gil || !python_allocator_is_foreign()))
		python_defer(rewrap);
}
