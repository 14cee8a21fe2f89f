/* Hash tables whose key is two ids, packed into the pointer. */
#pragma once

#include <glib.h>
#include <stdint.h>

static inline void *pair_key(uint32_t one, uint32_t other)
{
	return GSIZE_TO_POINTER((uint64_t)one << 32 | other);
}

static inline guint pair_hash(const void *key)
{
	uint64_t word = GPOINTER_TO_SIZE(key);

	return (word ^ word >> 29) * 0x9e3779b97f4a7c15ULL >> 32;
}

static inline GHashTable *pair_table_new(void)
{
	return g_hash_table_new(pair_hash, NULL);
}
