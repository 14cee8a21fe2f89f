/*
 * Samples Ruby's object slots, which come from its own heap pages. Ruby recovers from a stack
 * overflow by longjmp(), even out of a hook on malloc: see is_nested() in shim/heap/heap.c.
 */
#include "shim/heap/heap.h"
#include "runtime/ruby/shim/shim.h"

#define SLOT_BYTES_IN_3_1 40
#define PAGE_MASK 0xffffULL

/* A heap page starts with a pointer to its struct heap_page, which starts with the slot size. */
static size_t slot_bytes(ruby_value object)
{
	return ruby_layout.has_3_1_objects ? SLOT_BYTES_IN_3_1
					   : *(const u16 *)ruby_word(object & ~PAGE_MASK, 0);
}

static void on_freed(ruby_value unused, const struct ruby_event *event)
{
	void *object = (void *)event->data;

	ruby_note_freed(&ruby_heap_hook);
	if (heap_may_be_sampled(object))
		heap_freeing(object);
}

static void on_new(ruby_value unused, const struct ruby_event *event)
{
	void *object = (void *)event->data;

	if (!ruby_admit_new(&ruby_heap_hook, event))
		return;
	/* See objects.c on Ractors. */
	if (COUNTERS_UNLIKELY(ruby_word(event->data, sizeof(u64)) == rb_cRactor)) {
		heap_lose(SHM_LOST_PARALLEL_OBJECTS);
		ruby_unhook_heap();
	} else if (heap_count_down(slot_bytes(event->data))) {
		heap_object_allocated(object, slot_bytes(event->data));
	}
}

struct ruby_allocation_hook ruby_heap_hook = { .on_new = on_new,
					       .on_freed = on_freed,
					       .lose = heap_lose };

static void on_compaction(void *unused)
{
	if (ruby_heap_hook.is_on)
		heap_relocate(rb_gc_location);
}

void ruby_hook_heap(void)
{
	static const struct ruby_data_type type = { "transect", .compact = on_compaction };
	static ruby_value watcher;

	if (ruby_heap_hook.is_on)
		return;
	if (ruby_has_ractors()) {
		heap_lose(SHM_LOST_PARALLEL_OBJECTS);
		return;
	}
	ruby_keep_watcher(&type, &watcher);
	ruby_hook_allocations(&ruby_heap_hook);
	ruby_restart_jit();
}

void ruby_unhook_heap(void)
{
	if (ruby_heap_hook.is_on)
		ruby_postpone(JOB_CLEAN_UP);
	ruby_unhook_allocations(&ruby_heap_hook);
}
