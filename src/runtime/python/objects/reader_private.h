/* Shared by reader.c and dicts.c. */
#pragma once

#include "runtime/python/objects/reader.h"

static inline u64 word_at(const struct python_reader *reader, u64 address)
{
	return page_cache_word(reader->memory, address);
}

/* A word that is `offset` bytes behind an object's header. */
static inline u64 field_of(const struct python_reader *reader, u64 object, u64 offset)
{
	return word_at(reader, object + reader->objects->header + offset);
}

static inline u64 type_of(const struct python_reader *reader, u64 object)
{
	return word_at(reader, object + reader->layout->object.type);
}

/* Of enum python_type_flag. */
static inline u64 type_flags_of(const struct python_reader *reader, u64 object)
{
	return field_of(reader, type_of(reader, object), PYTHON_TYPE_FLAGS);
}

/* `length` is that of `text`, in characters. */
bool python_str_equals(const struct python_reader *reader, u64 object, const char *text,
		       u64 length);
