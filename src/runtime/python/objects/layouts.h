/* Where CPython keeps what reader.h reads. A test checks this against each version's headers. */
#pragma once

#include "abi/types.h"

/* Where an instance with Py_TPFLAGS_MANAGED_DICT has its attributes. */
enum python_attributes {
	PYTHON_ATTRIBUTES_UNMANAGED, /* up to 3.10, there is no such flag */
	PYTHON_ATTRIBUTES_TWO_POINTERS, /* 3.11: to the values, just before the one to a dict */
	PYTHON_ATTRIBUTES_TAGGED_POINTER, /* 3.12: to a dict, or 1 less than that to the values */
	PYTHON_ATTRIBUTES_INLINE, /* after the instance while they are valid, and else in a dict */
};

/* Byte offsets, beside those of struct python_layout. */
struct python_object_layout {
	u16 header; /* sizeof(PyObject) */
	u16 modules; /* sys.modules in PyInterpreterState, up to 3.12 */
	u16 modules_offset; /* then patch releases move it, and _Py_DebugOffsets has it here */
	u16 cached_keys; /* ht_cached_keys, in PyHeapTypeObject */
	u16 tuple_items;
	u16 attributes; /* enum python_attributes */
	u16 managed_dict; /* how far before an instance the pointer to its dict is */
	u16 has_sized_keys; /* from 3.11, PyDictKeysObject is a struct python_keys */
	u16 has_tagged_ints; /* from 3.12, lv_tag is in place of ob_size */
};

/* These follow an object's header. */
#define PYTHON_TYPE_FLAGS 152
#define PYTHON_TYPE_DICT_OFFSET 272
#define PYTHON_DICT_KEYS 16
#define PYTHON_DICT_VALUES 24
#define PYTHON_LIST_ITEMS 8
#define PYTHON_INT_DIGITS 8
#define PYTHON_CODE_NAMES 16 /* from 3.11 */

/* From interpreters.head to interpreters.main, in _PyRuntimeState. */
#define PYTHON_MAIN_INTERPRETER 8

/* In tp_flags. */
enum python_type_flag {
	PYTHON_HAS_INLINE_VALUES = 1 << 2,
	PYTHON_HAS_MANAGED_DICT = 1 << 4,
	PYTHON_IS_INT = 1 << 24,
	PYTHON_IS_LIST = 1 << 25,
	PYTHON_IS_TUPLE = 1 << 26,
	PYTHON_IS_STR = 1 << 28,
	PYTHON_IS_DICT = 1 << 29,
};

#define PYTHON_DIGIT_BITS 30
/* In lv_tag, below the number of digits. */
#define PYTHON_INT_TAG_BITS 3
#define PYTHON_INT_NEGATIVE 2

/* The start of PyDictKeysObject. A hash table of indexes follows, and then the entries. */
struct python_keys {
	u64 references;
	u8 log2_slots;
	u8 log2_index_bytes; /* of all the slots */
	u8 kind; /* if not 0, all keys are strings, and entries have no hash */
	u32 version;
	u64 usable;
	u64 entries;
};

/* The same up to 3.10, where no header has it. */
struct python_old_keys {
	u64 references;
	u64 slots;
	u64 lookup;
	u64 usable;
	u64 entries;
};

/* The start of PyDictValues with PYTHON_ATTRIBUTES_INLINE. Before, there are only the values. */
struct python_values {
	_Alignas(u64) u8 capacity;
	u8 size;
	u8 is_embedded;
	u8 is_valid;
};

/* NULL for a version that is not in the table. */
const struct python_object_layout *python_object_layout_find(int minor, bool free_threaded);
