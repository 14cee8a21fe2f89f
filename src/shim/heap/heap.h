/*
 * Samples allocations inside the process, so that an unsampled one costs only a subtraction. A
 * sampled one calls transect_heap_event(), where transect's uprobe captures the stack.
 */
#pragma once

#include <sys/types.h>

#include "abi/heap.h"
#include "shim/heap/connection.h"
#include "shim/heap/samples.h"
#include "shim/trace/session.h"

struct heap_local {
	u64 bytes_to_sample;
	u64 random;
	u64 outer_frame; /* of the outer hook, which counts for any nested ones; or 0 */
	u32 epoch;
	u8 halvings, due_halvings; /* of the rate, for the current gap and the last one */
};

extern __thread struct heap_local heap_local __attribute__((tls_model(SHIM_TLS_MODEL)));

/* Counts the bytes toward the next sample. Returns true if this allocation may be that sample. */
static inline bool heap_count_down(size_t size)
{
	if (COUNTERS_UNLIKELY(size >= heap_local.bytes_to_sample || heap_local.epoch != heap_epoch))
		return true;
	heap_local.bytes_to_sample -= size;
	return false;
}

static inline bool heap_may_be_sampled(const void *block)
{
	return COUNTERS_UNLIKELY(*heap_filter_slot(block));
}

/* Call this if heap_count_down(). `block` is NULL if the allocation failed. Returns `block`. */
void *heap_allocated(void *block, size_t size);

static inline void *heap_count(void *block, size_t size)
{
	return heap_count_down(size) ? heap_allocated(block, size) : block;
}

struct heap_guard {
	u64 bytes_to_sample;
	u64 outer_frame;
};

/*
 * Between these two calls, allocations are part of an outer one, and are not counted. Each takes
 * the slow path, which detects whether the outer one was left by longjmp().
 */
static inline __attribute__((always_inline)) struct heap_guard heap_enter_allocator(void)
{
	struct heap_guard guard = { heap_local.bytes_to_sample, heap_local.outer_frame };

	heap_local.bytes_to_sample = 0;
	heap_local.outer_frame = (u64)__builtin_frame_address(0);
	return guard;
}

static inline void heap_leave_allocator(struct heap_guard guard)
{
	heap_local.bytes_to_sample = guard.bytes_to_sample;
	heap_local.outer_frame = guard.outer_frame;
}

/* Restarts a caller's own countdown, which is due below 0. Returns false if sampling is off. */
bool heap_redraw(u64 *bytes_to_sample);
void *heap_send_sample(void *block, size_t size);

/* Call this if heap_may_be_sampled(), before the block is freed. */
void heap_freeing(const void *block);

typedef void *heap_resizer(void *context, void *block, size_t size);

/* Calls `resize`, and counts that as a free and an allocation, whatever it calls. */
void *heap_resize(heap_resizer *resize, void *context, void *block, size_t size);

/* Reports an mmap(), munmap() or mremap(). These are not sampled: all are reported. */
void heap_report(enum heap_event event, u64 address, u64 size, u64 old_address, u64 old_size);

/* Call these with the result of mmap() or mremap(), which they return. */
void *heap_mapped(void *mapped, size_t size, int protection, int flags);
void *heap_remapped(void *mapped, size_t size, void *old_address, size_t old_size);

/* Like heap_allocated(), for an object that a GC may move. Call heap_relocate() once it has. */
void heap_object_allocated(void *object, size_t size);
void heap_relocate(unsigned long (*new_address)(unsigned long address));

void heap_lose(enum shm_loss loss);
bool heap_wants_objects(void);

/* These return whether sampling has just begun. */
bool heap_begin_at_launch(const struct shim_settings *settings);
bool heap_attach(const struct shim_settings *settings);

/* hooks.c: the replacements for the C library's functions. */

struct heap_functions {
	void *(*malloc)(size_t size);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	void (*free)(void *block);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	void *(*memalign)(size_t alignment, size_t size);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*valloc)(size_t size);
	void *(*mmap)(void *address, size_t size, int protection, int flags, int fd, off_t offset);
	int (*munmap)(void *address, size_t size);
	void *(*mremap)(void *address, size_t old_size, size_t size, int flags, void *wanted);
};

#define HEAP_FOR_EACH_FUNCTION(each)                                                               \
	each(malloc) each(calloc) each(realloc) each(free) each(aligned_alloc) each(memalign)      \
		each(posix_memalign) each(valloc) each(mmap) each(munmap) each(mremap)

/* The functions that the hooks forward to. */
extern struct heap_functions heap_next;

#define HEAP_DECLARE_HOOK(name) extern typeof(*heap_next.name) heap_on_##name;
HEAP_FOR_EACH_FUNCTION(HEAP_DECLARE_HOOK)

/* After injection: points each loaded file's GOT at the hooks. Returns how many slots failed. */
u32 heap_redirect_imports(void);
void heap_restore_imports(void);
