/* Compiled against one CPython's own headers: checks the object reader's offsets against them. */
#define Py_BUILD_CORE 1
#include <Python.h>

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_object.h>
#endif
#if PY_MINOR_VERSION >= 12
#include <internal/pycore_long.h>
#endif

#include "python_fields.h"
#include "runtime/python/objects/layouts.h"

#define SAME(theirs, ours) _Static_assert((theirs) == (ours), #ours)
#define AFTER_HEADER(type, field) (offsetof(type, field) - sizeof(PyObject))

SAME(AFTER_HEADER(PyTypeObject, tp_flags), PYTHON_TYPE_FLAGS);
SAME(AFTER_HEADER(PyTypeObject, tp_dictoffset), PYTHON_TYPE_DICT_OFFSET);
SAME(AFTER_HEADER(PyDictObject, ma_keys), PYTHON_DICT_KEYS);
SAME(AFTER_HEADER(PyDictObject, ma_values), PYTHON_DICT_VALUES);
SAME(AFTER_HEADER(PyListObject, ob_item), PYTHON_LIST_ITEMS);
SAME(offsetof(_PyRuntimeState, interpreters.main) - offsetof(_PyRuntimeState, interpreters.head),
     PYTHON_MAIN_INTERPRETER);
SAME(Py_TPFLAGS_LONG_SUBCLASS, PYTHON_IS_INT);
SAME(Py_TPFLAGS_LIST_SUBCLASS, PYTHON_IS_LIST);
SAME(Py_TPFLAGS_TUPLE_SUBCLASS, PYTHON_IS_TUPLE);
SAME(Py_TPFLAGS_UNICODE_SUBCLASS, PYTHON_IS_STR);
SAME(Py_TPFLAGS_DICT_SUBCLASS, PYTHON_IS_DICT);
SAME(PyLong_SHIFT, PYTHON_DIGIT_BITS);
#if PY_MINOR_VERSION >= 11
SAME(Py_TPFLAGS_MANAGED_DICT, PYTHON_HAS_MANAGED_DICT);
SAME(offsetof(PyDictKeysObject, dk_log2_size), offsetof(struct python_keys, log2_slots));
SAME(offsetof(PyDictKeysObject, dk_kind), offsetof(struct python_keys, kind));
SAME(offsetof(PyDictKeysObject, dk_nentries), offsetof(struct python_keys, entries));
SAME(offsetof(PyDictKeysObject, dk_indices), sizeof(struct python_keys));
SAME(DICT_KEYS_GENERAL, 0);
SAME(AFTER_HEADER(PyCodeObject, co_names), PYTHON_CODE_NAMES);
SAME(sizeof(PyDictKeyEntry), 3 * sizeof(u64));
SAME(sizeof(PyDictUnicodeEntry), 2 * sizeof(u64));
#endif
#if PY_MINOR_VERSION >= 12
SAME(AFTER_HEADER(PyLongObject, long_value.lv_tag), 0);
SAME(AFTER_HEADER(PyLongObject, long_value.ob_digit), PYTHON_INT_DIGITS);
SAME(_PyLong_NON_SIZE_BITS, PYTHON_INT_TAG_BITS);
SAME(SIGN_NEGATIVE, PYTHON_INT_NEGATIVE);
#else
SAME(AFTER_HEADER(PyLongObject, ob_digit), PYTHON_INT_DIGITS);
#endif
#if PY_MINOR_VERSION >= 13
SAME(Py_TPFLAGS_INLINE_VALUES, PYTHON_HAS_INLINE_VALUES);
SAME(offsetof(PyDictValues, capacity), offsetof(struct python_values, capacity));
SAME(offsetof(PyDictValues, valid), offsetof(struct python_values, is_valid));
SAME(offsetof(PyDictValues, values), sizeof(struct python_values));
#endif

static void describe_attributes(struct python_object_layout *layout)
{
#if PY_MINOR_VERSION >= 13
	layout->attributes = PYTHON_ATTRIBUTES_INLINE;
	layout->managed_dict = -MANAGED_DICT_OFFSET;
#elif PY_MINOR_VERSION >= 11
	PyTypeObject type = { .tp_flags = Py_TPFLAGS_MANAGED_DICT };
	PyObject objects[4] = { [3] = { .ob_type = &type } }, *object = &objects[3];

#if PY_MINOR_VERSION == 12
	layout->attributes = PYTHON_ATTRIBUTES_TAGGED_POINTER;
	layout->managed_dict = (char *)object - (char *)_PyObject_DictOrValuesPointer(object);
#else
	if ((char *)_PyObject_ValuesPointer(object) + sizeof(u64) ==
	    (char *)_PyObject_ManagedDictPointer(object))
		layout->attributes = PYTHON_ATTRIBUTES_TWO_POINTERS;
	layout->managed_dict = (char *)object - (char *)_PyObject_ManagedDictPointer(object);
#endif
#endif
}

int main(void)
{
	union fields {
		struct python_object_layout layout;
		u16 values[sizeof(struct python_object_layout) / sizeof(u16)];
	} ours = { *python_object_layout_find(PY_MINOR_VERSION, FREE_THREADED) },
	  theirs = { {
		  .header = sizeof(PyObject),
		  .cached_keys = offsetof(PyHeapTypeObject, ht_cached_keys),
		  .tuple_items = offsetof(PyTupleObject, ob_item),
		  .has_sized_keys = PY_MINOR_VERSION >= 11,
		  .has_tagged_ints = PY_MINOR_VERSION >= 12,
	  } };

#if PY_MINOR_VERSION >= 13
	theirs.layout.modules_offset =
		offsetof(_Py_DebugOffsets, interpreter_state.imports_modules);
#elif PY_MINOR_VERSION == 12
	theirs.layout.modules = offsetof(PyInterpreterState, imports.modules);
#else
	theirs.layout.modules = offsetof(PyInterpreterState, modules);
#endif
	describe_attributes(&theirs.layout);
	return compare_fields(ours.values, theirs.values, sizeof(ours.values) / sizeof(u16));
}
