/*
 * Counts instances of Python classes before 3.13, by replacing each class's tp_alloc.
 *
 * A new class is an instance too, of `type`, but its tp_alloc is filled in only afterwards. It then
 * allocates during PyType_Ready(), before it can have an instance, and is patched at that moment.
 */
#include <string.h>

#include "runtime/python/shim/shim.h"

static void *class_dealloc; /* subtype_dealloc, which every `class` statement sets */
static struct map unfinished; /* block -> class */
static bool is_hooked;

static bool is_class(const struct py_type *type)
{
	return type->flags & PY_TYPE_ON_HEAP && type->dealloc == class_dealloc;
}

static struct py_object *on_alloc(struct py_object *type, long items)
{
	u64 allocations = python_allocations;
	struct py_object *object = PyType_GenericAlloc(type, items);

	if (!object || !is_hooked || !python_is_traced(python.current_thread()))
		return object;
	if (python_allocations == allocations)
		python_rewrap_allocator();
	if (python_as_type(type)->flags & PY_TYPE_IS_TYPE) {
		python_classes_made++;
		map_put(&unfinished, python_block_of(object), (u64)object);
	}
	if (is_class(python_as_type(type)))
		python_on_instance(object);
	return object;
}

static void patch(struct py_object *object)
{
	struct py_type *type = python_as_type(object);
	bool makes_classes = false;

	for (struct py_object *base = object; base; base = python_as_type(base)->base)
		makes_classes |= base == &PyType_Type;
	if (type->alloc == PyType_GenericAlloc && (makes_classes || is_class(type)))
		type->alloc = on_alloc;
}

/* A type from C code may allocate its instances elsewhere. Its tp_name has a module and a dot. */
static void patch_old(struct py_object *object)
{
	if (!strchr(python_as_type(object)->name, '.') ||
	    python_as_type(object)->flags & PY_TYPE_IS_TYPE)
		patch(object);
}

static void restore(struct py_object *object)
{
	if (python_as_type(object)->alloc == on_alloc)
		python_as_type(object)->alloc = PyType_GenericAlloc;
}

void python_patch_new_classes(void)
{
	if (!unfinished.count || !python_is_traced(python.current_thread()))
		return;
	MAP_FOR_EACH(&unfinished, slot) {
		struct py_object *object = (struct py_object *)slot->value;

		if (python_as_type(object)->flags & (PY_TYPE_READY | PY_TYPE_READYING)) {
			patch(object);
			map_take(&unfinished, slot->key);
			return;
		}
	}
}

void python_forget_classes(void)
{
	map_clear(&unfinished);
}

void python_forget_class(u64 block)
{
	if (unfinished.count && python_is_traced(python.current_thread()))
		map_take(&unfinished, block);
}

/* Visits each type once, under its tp_base. */
static bool visit_types(struct py_object *type, void (*visit)(struct py_object *type))
{
	struct py_object *below = PyObject_CallMethod(&PyType_Type, "__subclasses__", "O", type);
	bool whole = below;

	visit(type);
	for (long index = 0; below && index < PyList_Size(below); index++)
		if (python_as_type(PyList_GetItem(below, index))->base == type)
			whole &= visit_types(PyList_GetItem(below, index), visit);
	return python_discard_result(below) && whole;
}

void python_hook_classes(struct counters *counters)
{
	struct py_object *importlib = python_module("_frozen_importlib");
	struct py_object *sample =
		importlib ? PyObject_GetAttrString(importlib, "ModuleSpec") : NULL;

	class_dealloc = sample ? python_as_type(sample)->dealloc : NULL;
	is_hooked = true;
	if (!python_discard_result(sample) || !visit_types(&PyBaseObject_Type, patch_old))
		counters_lose(counters, SHM_LOST_HOOK, 1);
}

void python_unhook_classes(void)
{
	is_hooked = false;
	python_forget_classes();
	visit_types(&PyBaseObject_Type, restore);
}
