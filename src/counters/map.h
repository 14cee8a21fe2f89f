/* A hash table from words to words, for code that cannot use GLib. No key or value is 0. */
#pragma once

#include "abi/types.h"

struct map_slot {
	u64 key;
	u64 value;
};

/* A zeroed struct is an empty map. */
struct map {
	struct map_slot *slots;
	u32 mask;
	u32 count;
};

static inline u64 map_mix(u64 hash, u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

static inline u32 map_home(const struct map *map, u64 key)
{
	return (u32)((key ^ key >> 32) * 0x9e3779b97f4a7c15ULL >> 32) & map->mask;
}

/* The key's slot, or the empty one where it would go. The map must have slots. */
static inline struct map_slot *map_find(const struct map *map, u64 key)
{
	u32 at = map_home(map, key);

	while (map->slots[at].key != key && map->slots[at].key)
		at = (at + 1) & map->mask;
	return &map->slots[at];
}

/* 0 if the key is not there. */
static inline u64 map_get(const struct map *map, u64 key)
{
	return map->slots ? map_find(map, key)->value : 0;
}

/* Returns false if memory runs out. */
bool map_put(struct map *map, u64 key, u64 value);

/* Removes the key. Returns its value, or 0. */
u64 map_take(struct map *map, u64 key);

/* Removes all entries but keeps the memory, for a map that will soon refill. */
void map_remove_all(struct map *map);

/* Removes all entries, and frees the memory. */
void map_clear(struct map *map);

#define MAP_FOR_EACH(map, slot)                                                                    \
	for (struct map_slot * (slot) = (map)->slots;                                              \
	     (slot) && (slot) <= (map)->slots + (map)->mask; (slot)++)                             \
		if ((slot)->key)
