/*
 * Reads the objects of a running CPython, without running any of its code. An object is its address
 * in the process. Each function checks the object's type, and returns 0, NULL or false if that is
 * wrong or the memory is unreadable. Since 0 is no object, calls can be nested with one check.
 *
 * The memory is untrusted, so every length and loop is bounded. It also changes while it is read:
 * an object may have been freed, and another put in its place. See page_cache.h.
 */
#pragma once

#include "runtime/python/objects/layouts.h"
#include "runtime/python/python.h"

/* A larger dict is not searched from end to end. */
#define PYTHON_DICT_SCAN_MAX 65536

struct python_reader {
	struct page_cache *memory;
	const struct python_layout *layout;
	const struct python_object_layout *objects;
	u64 runtime; /* &_PyRuntime */
};

/* It borrows from `live`, and needs no freeing. */
struct python_reader python_reader_of(const struct live_runtime *live);

/* A str as UTF-8, for the caller to free. NULL if it has more than `length_max` characters. */
char *python_read_str(const struct python_reader *reader, u64 object, size_t length_max);

/* Fails for an int that needs more than 60 bits. */
bool python_read_int(const struct python_reader *reader, u64 object, s64 *value);

/* A list or a tuple. */
struct python_sequence {
	u64 items, count;
};

/* Anything else is empty. The count is the target's, so the caller must bound its loop. */
struct python_sequence python_open_sequence(const struct python_reader *reader, u64 object);
u64 python_sequence_item(const struct python_reader *reader, struct python_sequence sequence,
			 u64 index);

/* A dict, or an instance's attributes, as it was when it was opened. */
struct python_dict {
	u64 count; /* of its entries, in the order of their insertion, with those deleted since */

	/* Private. */
	u64 keys, slots, indexes, entries;
	u64 values; /* 0 unless they are apart from the keys */
	u8 index_bytes;
	bool has_hashes;
};

struct python_entry {
	u64 key, value; /* the value is 0 if the entry is deleted or unreadable */
};

/* Anything else is empty. */
struct python_dict python_open_dict(const struct python_reader *reader, u64 object);
/* The `__dict__` of an instance or a module, even if it has not been made. Slots are not in it. */
struct python_dict python_open_attributes(const struct python_reader *reader, u64 object);

struct python_entry python_dict_entry(const struct python_reader *reader,
				      const struct python_dict *dict, u64 index);

/* What a search for one key found last time. It starts as zeros, and may be out of date. */
struct python_hint {
	u64 keys;
	u32 count, index; /* equal if the key was missing */
};

/*
 * The value of a key that is a str, given in UTF-8. Its hash is secret, so this compares each key
 * in turn, unless the hint, which may be NULL, still holds.
 */
u64 python_dict_find(const struct python_reader *reader, const struct python_dict *dict,
		     const char *key, struct python_hint *hint);

/* The value of a key that is an int, and not negative. This uses the hash table. */
u64 python_dict_find_int(const struct python_reader *reader, const struct python_dict *dict,
			 u64 key);

/* An attribute of the object itself: not one of its class, nor a property. */
u64 python_attribute(const struct python_reader *reader, u64 object, const char *name,
		     struct python_hint *hint);

/* An entry of the main interpreter's sys.modules. */
u64 python_module(const struct python_reader *reader, const char *name, struct python_hint *hint);
