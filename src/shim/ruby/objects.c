/* Objects that a program could see. The interpreter's own have no class. */
#include "shim/ruby/probes.h"
#include "shim/ruby/ruby.h"

/* These and all above them are the interpreter's own, and have other things where a class would be.
 */
#define TYPE_INTERNAL 0x1a

static u32 site_of(struct ledger_thread *thread, const struct ruby_event *event, ruby_value class)
{
	struct ledger *ledger = thread->ledger;
	const struct ruby_frame *frame = ruby_shown_frame(event->context, event->frame, false);
	u32 function = frame ? ruby_frame_symbol(thread, frame) : 0;
	u64 key = map_mix(map_mix(class, (u64)function << 40), frame ? frame->pc : 0) | 1;
	u64 known = map_get(&thread->known_sites, key);

	if (!known) {
		known = 1ULL +
			ledger_site(ledger, ruby_class_symbol(ledger, class),
				    ledger_place(ledger, function, frame ? ruby_line(frame) : 0));
		map_put(&thread->known_sites, key, known);
	}
	return known - 1;
}

#define FIRE(probe, ledger, site)                                                                  \
	probe(RUBY_PART(ledger, (ledger)->segment->sites[site].class, name), "")

static void on_creation(struct ledger *ledger, const struct ruby_event *event)
{
	ruby_value class = ruby_word(event->data, sizeof(u64));

	if (ruby_type_of(event->data) >= TYPE_INTERNAL || ruby_type_of(class) != RUBY_TYPE_CLASS)
		return;
	/* A new Ractor allocates before it has a frame, which crashes some releases if this is on.
	 */
	if (class == rb_cRactor) {
		ledger_lose(ledger, SEGMENT_LOST_RACTOR_OBJECTS, 1);
		ruby_unhook_objects();
		return;
	}

	struct ledger_thread *thread = ruby_thread(ledger, event);
	u32 site = thread ? site_of(thread, event, class) : 0;
	const struct segment_site *row = &ledger->segment->sites[site];

	if (!site)
		return;
	FIRE(TRANSECT_INSTANCE_NEW_START, ledger, site);
	TRANSECT_FIRE_(object__create, 3, RUBY_PART(ledger, row->class, name),
		       RUBY_PART(ledger, row->place, file),
		       (int)ledger_symbol_at(ledger, row->place)->line);
	ledger_create(ledger, site, event->data);
	FIRE(TRANSECT_INSTANCE_NEW_DONE, ledger, site);
}

static void on_new(ruby_value unused, const struct ruby_event *event)
{
	struct ledger *ledger =
		ruby_admit_new(&ruby_objects_hook, event) ? session_ledger(HOOK_DELICATE) : NULL;

	if (ledger)
		on_creation(ledger, event);
}

static void on_freed(ruby_value unused, const struct ruby_event *event)
{
	struct ledger *ledger = session_ledger(HOOK_DELICATE);
	u32 site = ledger ? ledger_destroy(ledger, event->data) : 0;

	ruby_note_freed(&ruby_objects_hook);
	if (site) {
		FIRE(TRANSECT_INSTANCE_DELETE_START, ledger, site);
		FIRE(TRANSECT_INSTANCE_DELETE_DONE, ledger, site);
	}
}

static void lose(enum segment_loss loss)
{
	struct ledger *ledger = session_ledger(HOOK_DELICATE);

	if (ledger)
		ledger_lose(ledger, loss, 1);
}

struct ruby_allocation_hook ruby_objects_hook = { .on_new = on_new,
						  .on_freed = on_freed,
						  .lose = lose };

static void on_compaction(void *unused)
{
	struct ledger *ledger = ruby_objects_hook.is_on ? session_ledger(HOOK_DELICATE) : NULL;

	if (ledger)
		ledger_relocate(ledger, rb_gc_location);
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
