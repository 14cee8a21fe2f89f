/* Counts the objects that a program could see. The interpreter's internal ones have no class. */
#include "runtime/ruby/shim/probes.h"
#include "runtime/ruby/shim/shim.h"

/* T_IMEMO. Objects of this type and above are internal, and have no class pointer. */
#define TYPE_INTERNAL 0x1a

static u32 site_of(struct counters_thread *thread, const struct ruby_event *event, ruby_value class)
{
	struct counters *counters = thread->counters;
	const struct ruby_frame *frame = ruby_visible_frame(event->context, event->frame, false);
	u32 function = frame ? ruby_frame_symbol(thread, frame) : 0;
	u64 key = map_mix(map_mix(class, (u64)function << 40), frame ? frame->pc : 0) | 1;
	u64 known = map_get(&thread->site_cache, key);

	if (!known) {
		known = 1ULL + counters_site(counters, ruby_class_symbol(counters, class),
					     counters_place(counters, function,
							    frame ? ruby_line(frame) : 0));
		map_put(&thread->site_cache, key, known);
	}
	return known - 1;
}

#define FIRE(probe, counters, site)                                                                \
	probe(SYMBOL_TEXT(counters, (counters)->shm->sites[site].class, name), "")

static void on_creation(struct counters *counters, const struct ruby_event *event)
{
	ruby_value class = ruby_word(event->data, sizeof(u64));

	if (ruby_type_of(event->data) >= TYPE_INTERNAL || ruby_type_of(class) != RUBY_TYPE_CLASS)
		return;
	/* A new Ractor allocates before it has a frame, which crashes some releases if hooked. */
	if (class == rb_cRactor) {
		counters_lose(counters, SHM_LOST_PARALLEL_OBJECTS, 1);
		ruby_unhook_objects();
		return;
	}

	struct counters_thread *thread = ruby_thread(counters, event);
	u32 site = thread ? site_of(thread, event, class) : 0;
	const struct shm_site *row = &counters->shm->sites[site];

	if (!site)
		return;
	FIRE(TRANSECT_INSTANCE_NEW_START, counters, site);
	TRANSECT_FIRE_(object__create, 3, SYMBOL_TEXT(counters, row->class, name),
		       SYMBOL_TEXT(counters, row->place, file),
		       (int)counters_symbol_at(counters, row->place)->line);
	counters_create(counters, site, event->data);
	FIRE(TRANSECT_INSTANCE_NEW_DONE, counters, site);
}

static void on_new(ruby_value unused, const struct ruby_event *event)
{
	struct counters *counters =
		ruby_admit_new(&ruby_objects_hook, event) ? session_counters(HOOK_UNSAFE) : NULL;

	if (counters)
		on_creation(counters, event);
}

static void on_freed(ruby_value unused, const struct ruby_event *event)
{
	struct counters *counters = session_counters(HOOK_UNSAFE);
	u32 site = counters ? counters_destroy(counters, event->data) : 0;

	ruby_note_freed(&ruby_objects_hook);
	if (site) {
		FIRE(TRANSECT_INSTANCE_DELETE_START, counters, site);
		FIRE(TRANSECT_INSTANCE_DELETE_DONE, counters, site);
	}
}

struct ruby_allocation_hook ruby_objects_hook = { .on_new = on_new,
						  .on_freed = on_freed,
						  .lose = session_lose };

static void on_compaction(void *unused)
{
	struct counters *counters = ruby_objects_hook.is_on ? session_counters(HOOK_UNSAFE) : NULL;

	if (counters)
		counters_relocate(counters, rb_gc_location);
}

void ruby_hook_objects(void)
{
	static const struct ruby_data_type type = { "transect", .compact = on_compaction };
	static ruby_value watcher;

	ruby_keep_watcher(&type, &watcher);
	ruby_hook_allocations(&ruby_objects_hook);
}

void ruby_unhook_objects(void)
{
	ruby_unhook_allocations(&ruby_objects_hook);
}
