/* Dicts, and the attributes of instances and modules, which are stored much like them. */
#include "runtime/python/objects/reader_private.h"

#define LOG2_SLOTS_MAX 31
#define PROBES_MAX 256
#define PERTURB_SHIFT 5
#define INDEX_EMPTY (-1)

/* An entry of a dict's keys. Without `has_hashes`, it lacks the first word. */
struct stored_entry {
	u64 hash, key, value;
};

/* `values` is the array of them, or 0 if they are in the entries. */
static struct python_dict open_keys(const struct python_reader *reader, u64 keys, u64 values)
{
	struct python_dict dict = { .keys = keys, .values = values };

	if (reader->objects->has_sized_keys) {
		struct python_keys header;

		page_cache_read(reader->memory, &header, sizeof(header), keys);
		dict.slots = header.log2_slots <= LOG2_SLOTS_MAX ? 1ULL << header.log2_slots : 0;
		dict.count = header.entries;
		dict.has_hashes = !header.kind;
		dict.indexes = keys + sizeof(header);
	} else {
		struct python_old_keys header;

		page_cache_read(reader->memory, &header, sizeof(header), keys);
		dict.slots = header.slots <= 1ULL << LOG2_SLOTS_MAX ? header.slots : 0;
		dict.count = header.entries;
		dict.has_hashes = true;
		dict.indexes = keys + sizeof(header);
	}
	if (dict.count >= dict.slots || dict.slots & (dict.slots - 1))
		return (struct python_dict){ 0 };
	dict.index_bytes = dict.slots <= G_MAXUINT8 ? 1 : dict.slots <= G_MAXUINT16 ? 2 : 4;
	dict.entries = dict.indexes + dict.slots * dict.index_bytes;
	return dict;
}

/* Keys that the instances of a class share, with the PyDictValues of one. */
static struct python_dict open_split(const struct python_reader *reader, u64 keys, u64 values)
{
	struct python_values header;

	if (reader->objects->attributes != PYTHON_ATTRIBUTES_INLINE)
		return open_keys(reader, keys, values);
	page_cache_read(reader->memory, &header, sizeof(header), values);

	struct python_dict dict = open_keys(reader, keys, values + sizeof(header));

	dict.count = MIN(dict.count, header.capacity);
	return dict;
}

struct python_dict python_open_dict(const struct python_reader *reader, u64 object)
{
	if (!(type_flags_of(reader, object) & PYTHON_IS_DICT))
		return (struct python_dict){ 0 };

	u64 keys = field_of(reader, object, PYTHON_DICT_KEYS);
	u64 values = field_of(reader, object, PYTHON_DICT_VALUES);

	return values ? open_split(reader, keys, values) : open_keys(reader, keys, 0);
}

/* The PyDictValues of an instance with a managed dict, or 0 if its attributes are in that dict. */
static u64 find_own_values(const struct python_reader *reader, u64 object)
{
	u64 field = object - reader->objects->managed_dict;

	if (reader->objects->attributes == PYTHON_ATTRIBUTES_TWO_POINTERS)
		return word_at(reader, field - sizeof(u64));
	if (reader->objects->attributes == PYTHON_ATTRIBUTES_TAGGED_POINTER)
		return word_at(reader, field) & 1 ? word_at(reader, field) + 1 : 0;
	if (!(type_flags_of(reader, object) & PYTHON_HAS_INLINE_VALUES))
		return 0;

	u64 values = object +
		     word_at(reader, type_of(reader, object) + reader->layout->object.type_size);
	struct python_values header;

	page_cache_read(reader->memory, &header, sizeof(header), values);
	return header.is_valid ? values : 0;
}

struct python_dict python_open_attributes(const struct python_reader *reader, u64 object)
{
	const struct python_object_layout *layout = reader->objects;
	u64 type = type_of(reader, object);

	if (layout->attributes != PYTHON_ATTRIBUTES_UNMANAGED &&
	    type_flags_of(reader, object) & PYTHON_HAS_MANAGED_DICT) {
		u64 values = find_own_values(reader, object);

		return values ? open_split(reader, word_at(reader, type + layout->cached_keys),
					   values)
			      : python_open_dict(reader,
						 word_at(reader, object - layout->managed_dict));
	}

	/* It is negative in a subclass of a type whose size varies, such as tuple. */
	s64 offset = (s64)field_of(reader, type, PYTHON_TYPE_DICT_OFFSET);

	return python_open_dict(reader, offset > 0 ? word_at(reader, object + offset) : 0);
}

static struct stored_entry read_entry(const struct python_reader *reader,
				      const struct python_dict *dict, u64 index)
{
	struct stored_entry entry = { 0 };
	size_t missing = dict->has_hashes ? 0 : sizeof(entry.hash), size = sizeof(entry) - missing;

	if (index >= dict->count)
		return entry;
	page_cache_read(reader->memory, (char *)&entry + missing, size,
			dict->entries + index * size);
	if (dict->values)
		entry.value = word_at(reader, dict->values + index * sizeof(u64));
	return entry;
}

struct python_entry python_dict_entry(const struct python_reader *reader,
				      const struct python_dict *dict, u64 index)
{
	struct stored_entry entry = read_entry(reader, dict, index);

	return (struct python_entry){ entry.key, entry.value };
}

static bool has_key_at(const struct python_reader *reader, const struct python_dict *dict,
		       u64 index, const char *key, u64 length)
{
	return python_str_equals(reader, read_entry(reader, dict, index).key, key, length);
}

u64 python_dict_find(const struct python_reader *reader, const struct python_dict *dict,
		     const char *key, struct python_hint *hint)
{
	u32 count = MIN(dict->count, PYTHON_DICT_SCAN_MAX), index = 0;
	u64 length = g_utf8_strlen(key, -1);

	if (hint && hint->index < hint->count && has_key_at(reader, dict, hint->index, key, length))
		return read_entry(reader, dict, hint->index).value;
	/* Until the keys are replaced, entries are only appended. */
	if (hint && hint->index == hint->count && hint->keys == dict->keys && hint->count <= count)
		index = hint->count;

	u32 failures = page_cache_failures(reader->memory), start = index, ruled_out = index;

	while (index < count && !has_key_at(reader, dict, index, key, length)) {
		/* The next search goes on from here. */
		if (page_cache_is_spent(reader->memory)) {
			if (hint && ruled_out > start)
				*hint = (struct python_hint){ dict->keys, ruled_out, ruled_out };
			return 0;
		}
		index++;
		/* A key that could not be read may be the one. */
		if (page_cache_failures(reader->memory) == failures)
			ruled_out = index;
	}
	if (hint && (index < count || (ruled_out == count && !page_cache_is_spent(reader->memory))))
		*hint = (struct python_hint){ dict->keys, count, index };
	return index < count ? read_entry(reader, dict, index).value : 0;
}

/* Negative if the slot is empty or its entry deleted. */
static s64 index_in_slot(const struct python_reader *reader, const struct python_dict *dict,
			 u64 slot)
{
	union {
		s8 small;
		s16 medium;
		s32 large;
	} index;

	if (!page_cache_read(reader->memory, &index, dict->index_bytes,
			     dict->indexes + slot * dict->index_bytes))
		return INDEX_EMPTY;
	return dict->index_bytes == 1	? index.small
	       : dict->index_bytes == 2 ? index.medium
					: index.large;
}

u64 python_dict_find_int(const struct python_reader *reader, const struct python_dict *dict,
			 u64 key)
{
	/* An int that python_read_int() can read is its own hash. */
	u64 slot = key, perturb = key;

	for (int probe = 0; dict->has_hashes && probe < PROBES_MAX; probe++) {
		s64 index = index_in_slot(reader, dict, slot & (dict->slots - 1)), found;
		struct stored_entry entry = read_entry(reader, dict, index);

		if (index == INDEX_EMPTY)
			break;
		if (entry.hash == key && python_read_int(reader, entry.key, &found) &&
		    (u64)found == key)
			return entry.value;
		perturb >>= PERTURB_SHIFT;
		slot = slot * 5 + perturb + 1;
	}
	return 0;
}

u64 python_attribute(const struct python_reader *reader, u64 object, const char *name,
		     struct python_hint *hint)
{
	struct python_dict attributes = python_open_attributes(reader, object);

	return python_dict_find(reader, &attributes, name, hint);
}

u64 python_module(const struct python_reader *reader, const char *name, struct python_hint *hint)
{
	const struct python_object_layout *layout = reader->objects;
	u64 interpreter = word_at(reader, reader->runtime + reader->layout->runtime.interpreters +
						  PYTHON_MAIN_INTERPRETER);
	u64 offset = layout->modules ?: word_at(reader, reader->runtime + layout->modules_offset);
	struct python_dict modules =
		python_open_dict(reader, interpreter ? word_at(reader, interpreter + offset) : 0);

	return python_dict_find(reader, &modules, name, hint);
}
