/*
 * Samples allocations inside the process, so that one which is not sampled costs a subtraction. One
 * that is calls a function on which the host has a probe, and the kernel takes its stack.
 */
#pragma once

#include <sys/types.h>

#include "abi/heap.h"
#include "shim/heap/connection.h"
#include "shim/heap/samples.h"
#include "shim/session/session.h"

struct heap_local {
	u64 bytes_to_sample;
	u64 random;
	u64 outer_frame; /* of a hook that has counted already what the next might see; or 0 */
	u32 epoch;
	u8 halvings, due_halvings; /* of the gap under way, and of the one that has just ended */
};

extern __thread struct heap_local heap_local __attribute__((tls_model(SHIM_TLS_MODEL)));

/* Whether an allocation of this size may have to be sampled. */
static inline bool heap_is_due(size_t size)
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

/* After heap_is_due(), with the block or NULL. Returns the block. */
void *heap_allocated(void *block, size_t size);

static inline void *heap_count(void *block, size_t size)
{
	return heap_is_due(size) ? heap_allocated(block, size) : block;
}

struct heap_guard {
	u64 bytes_to_sample;
	u64 outer_frame;
};

/*
 * Between these two, allocations are part of an outer one, and do not count. Each is made due, so
 * that it finds out if the outer one was left by a longjmp().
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

/* For a count that is not the thread's, and is due when it goes below 0. False if sampling is off.
 */
bool heap_redraw(u64 *bytes_to_sample);
void *heap_announce(void *block, size_t size);

/* After heap_may_be_sampled(), and before the block is freed. */
void heap_freeing(const void *block);

typedef void *heap_resizer(void *context, void *block, size_t size);

/* Calls `resize`, and counts that as a free and an allocation, whatever it calls. */
void *heap_resize(heap_resizer *resize, void *context, void *block, size_t size);

/* For mappings, all of which are reported. */
void heap_report(enum heap_event event, u64 address, u64 size, u64 old_address, u64 old_size);

/* After mmap() and mremap(), with their result, which these return. */
void *heap_mapped(void *mapped, size_t size, int protection, int flags);
void *heap_remapped(void *mapped, size_t size, void *old_address, size_t old_size);

/* As heap_allocated(), for what a collector may move; and after it has. */
void heap_object_allocated(void *object, size_t size);
void heap_relocate(unsigned long (*new_address)(unsigned long address));

void heap_lose(enum shm_loss loss);
bool heap_wants_objects(void);

/* These return whether sampling has just begun. */
bool heap_begin_at_launch(const struct shim_settings *settings);
bool heap_attach(const struct shim_settings *settings);

/* hooks.c: what stands in for the C library's functions. */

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

/* The real ones. */
extern struct heap_functions heap_next;

#define HEAP_DECLARE_HOOK(name) extern typeof(*heap_next.name) heap_on_##name;
HEAP_FOR_EACH_FUNCTION(HEAP_DECLARE_HOOK)

/* These are made of the others. */
void *heap_on_pvalloc(size_t size);

/* In a running process: makes every loaded file call the hooks. Returns how many slots it could
 * not. */
u32 heap_redirect_imports(void);
void heap_restore_imports(void);
