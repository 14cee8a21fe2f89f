#include "counters/map.h"

#include <string.h>

#include "counters/memory.h"

#define FIRST_SLOTS 64
#define SLOTS_MAX (1U << 25)

static bool grow(struct map *map)
{
	u32 size = map->slots ? 2 * (map->mask + 1) : FIRST_SLOTS;
	struct map larger = { NULL, size - 1, map->count };

	if (size <= SLOTS_MAX)
		larger.slots = counters_allocate(size * sizeof(struct map_slot));
	if (!larger.slots)
		return false;
	MAP_FOR_EACH(map, slot)
		*map_find(&larger, slot->key) = *slot;
	map_clear(map);
	*map = larger;
	return true;
}

bool map_put(struct map *map, u64 key, u64 value)
{
	if ((!map->slots || map->count > map->mask / 2) && !grow(map))
		return false;

	struct map_slot *slot = map_find(map, key);

	map->count += !slot->key;
	*slot = (struct map_slot){ key, value };
	return true;
}

u64 map_take(struct map *map, u64 key)
{
	struct map_slot *slot = map->slots ? map_find(map, key) : NULL;

	if (!slot || !slot->key)
		return 0;

	u64 value = slot->value;
	u32 hole = slot - map->slots;

	/* Backward-shift deletion: later entries fill the hole, so that no probe ends early. */
	for (u32 at = (hole + 1) & map->mask; map->slots[at].key; at = (at + 1) & map->mask) {
		if (((at - map_home(map, map->slots[at].key)) & map->mask) >=
		    ((at - hole) & map->mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole] = (struct map_slot){ 0 };
	map->count--;
	return value;
}

void map_remove_all(struct map *map)
{
	if (map->count)
		memset(map->slots, 0, (map->mask + 1UL) * sizeof(*map->slots));
	map->count = 0;
}

void map_clear(struct map *map)
{
	counters_free(map->slots, (map->mask + 1UL) * sizeof(*map->slots));
	*map = (struct map){ 0 };
}
