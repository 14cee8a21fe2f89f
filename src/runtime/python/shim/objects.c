/*
 * Counts objects. From 3.13 the reference tracer (PyRefTracer) reports each new object; before
 * that, classes.c does.
 *
 * An object's end is seen when its memory is freed, by a hook in the allocator. The reference
 * tracer is needed too, for objects that go to a free list, but in some releases it misses others.
 */
#include "runtime/python/shim/probes.h"
#include "runtime/python/shim/shim.h"

#define GC_HEADER_BYTES 16
#define MANAGED_HEADER_BYTES 16
#define NAME_BYTES 256
#define SITE_CACHE_MAX 65536
#define OBJECTS_PER_CHECK 1024

enum {
	REFERENCE_CREATED,
	REFERENCE_DESTROYED
};

u64 python_allocations, python_classes_made;

static bool is_hooked, wraps_foreign, lost_tracer;
static struct python_wrapper allocator = { PY_OBJECT_DOMAIN };
static python_job reinstall_hooks;
static struct py_object *module_key;

u64 python_block_of(struct py_object *object)
{
	unsigned long flags = python_as_type(python_type_of(object))->flags;
	unsigned long managed = python.version.minor < 11 ? 0
				: python.version.minor == 11
					? PY_TYPE_MANAGED_DICT
					: PY_TYPE_MANAGED_DICT | PY_TYPE_MANAGED_WEAK_REFERENCES;

	return (u64)object - (flags & managed ? MANAGED_HEADER_BYTES : 0) -
	       (flags & PY_TYPE_COLLECTED && !python.version.free_threaded ? GC_HEADER_BYTES : 0);
}

/* Returns NULL for another interpreter's objects, and during finalization. */
static struct counters *object_counters(struct py_thread *thread)
{
	if (!is_hooked || !thread || !Py_IsInitialized())
		return NULL;
	if (python_is_traced(thread))
		return session_counters(HOOK_UNSAFE);

	/* The other interpreter may have a GIL of its own. */
	session_state.keep_memory = true;
	session_lock();
	if (session_state.page->counters)
		session_state.page->counters->shm->losses[SHM_LOST_INTERPRETERS] = 1;
	session_unlock();
	return NULL;
}

static u32 describe_site(struct counters *counters, struct py_object *type_object, u32 function,
			 void *frame, int position)
{
	const struct py_type *type = python_as_type(type_object);
	char module[NAME_BYTES] = "builtins";

	if (type->flags & PY_TYPE_ON_HEAP && type->dict)
		python_read_text(PyDict_GetItem(type->dict, module_key), module, sizeof(module));

	u32 class = counters_symbol(
		counters, &(struct symbol_names){ SYMBOL_CLASS, 0, type->name, .owner = module });

	return counters_site(counters, class,
			     frame ? counters_place(counters, function,
						    python_line(python_code(frame), position))
				   : 0);
}

#define FIRE(probe, counters, site)                                                                \
	probe(SYMBOL_TEXT(counters, (counters)->shm->sites[site].class, name),                     \
	      SYMBOL_TEXT(counters, (counters)->shm->sites[site].class, owner))

static void count_creation(struct counters *counters, struct py_thread *state,
			   struct py_object *object)
{
	struct counters_thread *thread = session_thread(counters, 0);
	struct py_object *type = python_type_of(object);

	if (!thread)
		return;
	/* A new class may have the address of an old one. */
	if (thread->cache_epoch != python_classes_made || thread->site_cache.count > SITE_CACHE_MAX)
		map_clear(&thread->site_cache);
	thread->cache_epoch = python_classes_made;

	void *frame = python_innermost_frame(state);
	int position = python_skip_incomplete(&frame);
	u32 function = frame ? python_symbol(counters, python_code(frame)) : 0;
	u64 key = map_mix(map_mix((u64)type, (u64)python_as_type(type)->name << 16),
			  (u64)function << 32 | (u32)position) |
		  1;
	u64 known = map_get(&thread->site_cache, key);

	if (!known) {
		known = describe_site(counters, type, function, frame, position) + 1ULL;
		map_put(&thread->site_cache, key, known);
	}

	u32 site = known - 1;

	if (site)
		FIRE(TRANSECT_INSTANCE_NEW_START, counters, site);
	counters_create(counters, site, python_block_of(object));
	if (site)
		FIRE(TRANSECT_INSTANCE_NEW_DONE, counters, site);
}

static void count_end(struct counters *counters, u64 block)
{
	u32 site = counters_destroy(counters, block);

	if (site) {
		FIRE(TRANSECT_INSTANCE_DELETE_START, counters, site);
		FIRE(TRANSECT_INSTANCE_DELETE_DONE, counters, site);
	}
}

static int on_reference(struct py_object *object, int what, void *unused)
{
	static unsigned int creations;
	struct py_thread *state = python.current_thread();
	struct counters *counters = object ? object_counters(state) : NULL;

	if (!counters)
		return 0;
	/* This event precedes __del__, which may resurrect. A heap type has no free list. */
	if (what == REFERENCE_DESTROYED &&
	    !(python_as_type(python_type_of(object))->flags & PY_TYPE_ON_HEAP)) {
		count_end(counters, python_block_of(object));
	} else if (what == REFERENCE_CREATED) {
		if (python_as_type(python_type_of(object))->flags & PY_TYPE_IS_TYPE)
			__atomic_fetch_add(&python_classes_made, 1, __ATOMIC_RELAXED);
		count_creation(counters, state, object);
		if (wraps_foreign && ++creations % OBJECTS_PER_CHECK == 0)
			python_defer(reinstall_hooks);
	}
	return 0;
}

static void *on_malloc(void *context, size_t size)
{
	python_allocations++;
	python_patch_new_classes();
	return allocator.inner.malloc(context, size);
}

/* The program may take the reference tracer. The shim reinstalls its own once that is unset. */
static void check_tracer(struct counters *counters)
{
	void *unused;
	py_reference_tracer *holder = PyRefTracer_GetTracer(&unused);

	if (holder != on_reference && !lost_tracer)
		counters_lose(counters, SHM_LOST_OBJECT_SLOT, 1);
	if (lost_tracer != (holder != on_reference))
		lost_tracer = holder != on_reference;
	if (!holder && !python_has_jobs)
		python_defer(reinstall_hooks);
}

static void on_free(void *context, void *block)
{
	struct counters *counters = block ? object_counters(python.current_thread()) : NULL;

	python_wrapper_reached(&allocator);
	python_forget_class((u64)block);
	if (counters)
		count_end(counters, (u64)block);
	if (counters && PyRefTracer_GetTracer)
		check_tracer(counters);
	allocator.inner.free(context, block);
}

/* Returns false if the wrapper was already installed. */
static bool wrap_allocator(void)
{
	python_stop_other_threads();

	bool was_off = !python_wrapper_is_on(&allocator);

	if (was_off) {
		wraps_foreign = python_allocator_is_foreign();
		python_wrap(&allocator, &(struct py_allocator){
						.malloc = PyRefTracer_SetTracer ? NULL : on_malloc,
						.free = on_free });
	}
	python_resume_other_threads();
	return was_off;
}

void python_on_instance(struct py_object *object)
{
	struct py_thread *state = python.current_thread();
	struct counters *counters = object_counters(state);

	if (counters)
		count_creation(counters, state, object);
}

/* Removing the wrapper beneath the shim's removes the shim's too. */
void python_rewrap_allocator(void)
{
	struct counters *counters = object_counters(python.current_thread());

	python_forget_classes();
	if (counters && wrap_allocator())
		counters_lose(counters, SHM_LOST_OBJECT_SLOT, 1);
}

static void take_tracer_if_free(void)
{
	void *unused;

	if (PyRefTracer_SetTracer && !PyRefTracer_GetTracer(&unused))
		PyRefTracer_SetTracer(on_reference, NULL);
}

static void reinstall_hooks(void)
{
	if (is_hooked && wraps_foreign)
		python_rewrap_allocator();
	if (is_hooked)
		take_tracer_if_free();
}

void python_hook_objects(struct counters *counters)
{
	module_key = module_key ?: PyUnicode_InternFromString("__module__");
	if (!module_key) {
		PyErr_Clear();
		counters_lose(counters, SHM_LOST_HOOK, 1);
		return;
	}
	wrap_allocator();
	lost_tracer = false;
	if (PyRefTracer_SetTracer) {
		take_tracer_if_free();
		check_tracer(counters);
	} else {
		python_hook_classes(counters);
	}
	counters->shm->notes |= PyRefTracer_SetTracer ? NOTE_BUILT_INS_ROUGH : NOTE_CLASSES_ONLY;
	is_hooked = true;
}

void python_unhook_objects(void)
{
	void *unused;

	if (!is_hooked)
		return;
	is_hooked = false;
	if (!PyRefTracer_SetTracer)
		python_unhook_classes();
	else if (PyRefTracer_GetTracer(&unused) == on_reference)
		PyRefTracer_SetTracer(NULL, NULL);
	python_stop_other_threads();
	python_unwrap(&allocator);
	python_resume_other_threads();
}
