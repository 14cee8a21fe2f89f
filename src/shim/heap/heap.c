#include "shim/heap/heap.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* The most stack that an allocator is assumed to use before it calls another. */
#define NESTING_BYTES (64UL << 10)

__thread struct heap_local heap_local;

/*
 * Whether another hook is running further up this stack. If `outer_frame` is elsewhere, its hook
 * was left by longjmp(), as when an interpreter recovers from a stack overflow. If that hook had
 * saved and zeroed the thread's gap, a new gap is drawn.
 */
static inline __attribute__((always_inline)) bool is_nested(void)
{
	if (!heap_local.outer_frame)
		return false;
	if (heap_local.outer_frame - (u64)__builtin_frame_address(0) - 1 < NESTING_BYTES)
		return true;
	heap_local.outer_frame = 0;
	if (!heap_local.bytes_to_sample)
		heap_local.epoch = heap_epoch - 1;
	return false;
}

/* Returns false if sampling is off, or if the thread is already inside a hook. */
static inline __attribute__((always_inline)) bool enter(int *saved_errno)
{
	if (!heap_connection.is_on || is_nested())
		return false;
	heap_local.outer_frame = (u64)__builtin_frame_address(0);
	*saved_errno = errno;
	return true;
}

static void leave(int saved_errno)
{
	errno = saved_errno;
	heap_local.outer_frame = 0;
}

/* A sample's weight follows from the rate at which its gap was drawn, so that is kept. */
static u64 draw_distance(u8 *halvings)
{
	const struct shared_memory *shm = heap_connection.shm;

	*halvings = shm ? shm->halvings % HEAP_HALVINGS_LIMIT : 0;
	heap_local.random += 0x9e3779b97f4a7c15ULL;
	return heap_sample_distance(map_mix(map_mix(0, heap_local.random), heap_local.random) >> 32,
				    heap_connection.settings.sample_bytes)
	       << *halvings;
}

/* Returns whether the block is really to be sampled, and starts the next gap. */
static bool draw(size_t size)
{
	if (!heap_connection.is_on) {
		heap_local = (struct heap_local){ ~0ULL, .epoch = heap_epoch };
		return false;
	}
	if (heap_local.epoch != heap_epoch) {
		heap_local.epoch = heap_epoch;
		heap_local.random = map_mix(counters_ticks(), (u64)&heap_local);
		heap_local.bytes_to_sample = draw_distance(&heap_local.halvings);
		if (!heap_count_down(size))
			return false;
	}
	/* So that a forked child does not repeat its parent. */
	heap_local.random += counters_ticks();
	heap_local.due_halvings = heap_local.halvings;
	heap_local.bytes_to_sample = draw_distance(&heap_local.halvings);
	return true;
}

static bool track_block(const void *block, enum block_kind kind)
{
	bool has_room = samples_add((u64)block, kind);

	if (!has_room)
		connection_lose(SHM_LOST_BLOCKS, 1);
	return has_room;
}

static void send_sample(void *block, size_t size, enum block_kind kind)
{
	int saved_errno;

	if (!enter(&saved_errno))
		return;
	if (connection_await_ready()) {
		connection_send(HEAP_ALLOCATED, track_block(block, kind) ? (u64)block : 0, size, 0,
				heap_local.due_halvings);
		session_repair_heap();
	}
	leave(saved_errno);
}

__attribute__((noinline)) void *heap_allocated(void *block, size_t size)
{
	if (!is_nested() && draw(size) && block)
		send_sample(block, size, BLOCK_PLAIN);
	return block;
}

bool heap_redraw(u64 *bytes_to_sample)
{
	static u8 halvings;

	heap_local.random += counters_ticks();
	heap_local.due_halvings = halvings;
	*bytes_to_sample = heap_connection.is_on ? draw_distance(&halvings) - 1 : ~0ULL;
	return heap_connection.is_on;
}

void *heap_send_sample(void *block, size_t size)
{
	if (block)
		send_sample(block, size, BLOCK_PLAIN);
	return block;
}

void heap_object_allocated(void *object, size_t size)
{
	if (!is_nested() && draw(size))
		send_sample(object, size, BLOCK_OBJECT);
}

__attribute__((noinline)) void heap_freeing(const void *block)
{
	if (samples_take((u64)block))
		connection_send(HEAP_FREED, (u64)block, 0, 0, 0);
}

void *heap_resize(heap_resizer *resize, void *context, void *block, size_t size)
{
	if (is_nested())
		return resize(context, block, size);

	bool was_sampled = heap_may_be_sampled(block) && samples_take((u64)block);
	u64 before_ns = was_sampled ? counters_clock_read(&(struct shim_clock){ 0 }) : 0;
	struct heap_guard guard = heap_enter_allocator();
	void *moved = resize(context, block, size);

	heap_leave_allocator(guard);
	if (was_sampled && (moved || !size))
		connection_send(HEAP_FREED, 0, 0, (u64)block, before_ns);
	else if (was_sampled)
		track_block(block, BLOCK_PLAIN);
	return heap_count(moved, size);
}

void heap_report(enum heap_event event, u64 address, u64 size, u64 old_address, u64 old_size)
{
	int saved_errno;

	if (!enter(&saved_errno))
		return;
	/* Only a new mapping is worth a wait: transect ignores the end of an unknown one. */
	if (event == HEAP_MAPPED ? connection_await_ready() : connection_is_ready())
		connection_send(event, address, size, old_address, old_size);
	leave(saved_errno);
}

void *heap_mapped(void *mapped, size_t size, int protection, int flags)
{
	if (mapped != MAP_FAILED && flags & MAP_ANONYMOUS && protection != PROT_NONE)
		heap_report(HEAP_MAPPED, (u64)mapped, size, 0, 0);
	else if (mapped != MAP_FAILED && flags & MAP_FIXED)
		heap_report(HEAP_UNMAPPED, (u64)mapped, size, 0, 0);
	return mapped;
}

void *heap_remapped(void *mapped, size_t size, void *old_address, size_t old_size)
{
	if (mapped != MAP_FAILED)
		heap_report(HEAP_REMAPPED, (u64)mapped, size, (u64)old_address, old_size);
	return mapped;
}

struct relocation {
	unsigned long (*new_address)(unsigned long address);
};

/* No object moves to an address that another object had before this collection. */
static void relocate(u64 old, void *context)
{
	u64 new = ((struct relocation *)context)->new_address(old);

	if (new == old)
		return;
	samples_take(old);
	if (track_block((void *)new, BLOCK_OBJECT))
		connection_send(HEAP_MOVED, new, 0, old, 0);
	else
		connection_send(HEAP_FREED, old, 0, 0, 0);
}

void heap_relocate(unsigned long (*new_address)(unsigned long address))
{
	samples_visit_objects(relocate, &(struct relocation){ new_address });
}

void heap_lose(enum shm_loss loss)
{
	if (connection_is_active())
		connection_lose(loss, 1);
}

bool heap_wants_objects(void)
{
	return connection_is_active() && heap_connection.settings.hooked & TRACE_OBJECTS;
}

static void unhook(void)
{
	session_release_heap();
	heap_restore_imports();
}

bool heap_begin_at_launch(const struct shim_settings *settings)
{
	heap_connection.on_stop = unhook;
	connection_begin_at_launch(settings);
	return heap_connection.is_on;
}

/* transect calls this again, with the same secret, when the process has loaded more files. */
bool heap_attach(const struct shim_settings *settings)
{
	static u32 slots_reported;
	bool is_new =
		memcmp(settings->secret, heap_connection.settings.secret, SHIM_SECRET_BYTES) != 0;
	struct heap_guard guard = heap_enter_allocator();

	heap_connection.on_stop = unhook;

	bool is_on = is_new ? connection_attach(settings) : connection_is_active();

	if (is_on && is_new)
		slots_reported = 0;

	u32 slots_missed = is_on ? heap_redirect_imports() : 0;

	if (slots_missed > slots_reported) {
		connection_lose(SHM_LOST_GOT_SLOTS, slots_missed - slots_reported);
		slots_reported = slots_missed;
	}
	heap_leave_allocator(guard);
	return is_on && is_new;
}
