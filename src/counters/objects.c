/*
 * Counts objects by class and allocation site. Each is tracked by address until it is freed: by
 * then its class may be gone, and the object does not record its site.
 */
#include "counters/counters.h"

u32 counters_site(struct counters *counters, u32 class, u32 place)
{
	const struct shm_symbol *kind = counters_symbol_at(counters, class);
	const struct shm_symbol *maker = counters_symbol_at(counters, place);
	u64 key = (u64) class << 32 | place;

	if (!class || !(kind->chosen || maker->chosen) || kind->skipped || maker->skipped)
		return 0;
	lock_take(&counters->lock);

	u32 site = map_get(&counters->sites, key);

	if (!site && (site = COUNTERS_APPEND(counters, sites, class, place)))
		map_put(&counters->sites, key, site);
	lock_release(&counters->lock);
	return site;
}

static u32 forget(struct counters *counters, u64 address)
{
	u32 site = map_take(&counters->objects, address);

	if (site)
		counters->shm->sites[site].freed++;
	return site;
}

void counters_create(struct counters *counters, u32 site, u64 address)
{
	lock_take(&counters->lock);
	/* A reused address shows that an earlier object was freed without an event. */
	forget(counters, address);
	if (site) {
		counters->shm->sites[site].created++;
		if (address && !map_put(&counters->objects, address, site))
			counters_lose(counters, SHM_LOST_FREES, 1);
	}
	lock_release(&counters->lock);
}

u32 counters_destroy(struct counters *counters, u64 address)
{
	lock_take(&counters->lock);

	u32 site = forget(counters, address);

	lock_release(&counters->lock);
	return site;
}

void counters_relocate(struct counters *counters,
		       unsigned long (*new_address)(unsigned long address))
{
	struct map moved = { 0 };

	lock_take(&counters->lock);
	MAP_FOR_EACH(&counters->objects, slot)
		if (!map_put(&moved, new_address(slot->key), slot->value))
			counters_lose(counters, SHM_LOST_FREES, 1);
	map_clear(&counters->objects);
	counters->objects = moved;
	lock_release(&counters->lock);
}
