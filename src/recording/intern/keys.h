/* Helpers for the keys by which items are interned and grouped. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

/* `size` is a multiple of 8. */
static inline guint key_hash_words(const void *words, size_t size)
{
	uint64_t hash = 0, word;

	for (size_t at = 0; at < size; at += sizeof(word)) {
		memcpy(&word, (const char *)words + at, sizeof(word));
		hash = (hash ^ word ^ hash >> 32) * 0x9e3779b97f4a7c15ULL;
	}
	return hash >> 32;
}

/* Defines NAME_hash() and NAME_equal(), for keys of `size` bytes without padding. */
#define DEFINE_KEY(name, size)                                                                     \
	static guint name##_hash(const void *key)                                                  \
	{                                                                                          \
		return key_hash_words(key, size);                                                  \
	}                                                                                          \
	static gboolean name##_equal(const void *one, const void *other)                           \
	{                                                                                          \
		return memcmp(one, other, size) == 0;                                              \
	}

/*
 * Numbers a table's keys from 0, in order of first appearance. So a new key's number is the length
 * of an array that has an item for each earlier key.
 */
static inline guint key_number(GHashTable *numbers, const void *key)
{
	void *number;

	if (!g_hash_table_lookup_extended(numbers, key, NULL, &number)) {
		number = GUINT_TO_POINTER(g_hash_table_size(numbers));
		g_hash_table_insert(numbers, (void *)key, number);
	}
	return GPOINTER_TO_UINT(number);
}

/* The same for a table that owns its strings. It takes ownership of `key`. */
static inline guint key_number_take(GHashTable *numbers, char *key)
{
	guint count = g_hash_table_size(numbers), number = key_number(numbers, key);

	if (number < count)
		g_free(key);
	return number;
}
