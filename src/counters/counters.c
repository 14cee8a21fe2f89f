#include "counters/counters.h"

#include <string.h>

void counters_init(struct counters *counters, struct shared_memory *shm,
		   const struct shim_settings *settings)
{
	*counters = (struct counters){ shm, settings };
	shm->min_slice_ns = settings->min_slice_ns;
	shm->counts = (struct shm_counts){ 1, 1, 1, 1, 1, 1, 1, 1 };
	counters->truncated =
		counters_symbol(counters, &(struct symbol_names){ SYMBOL_TRUNCATED, 0, "" });
}

void counters_clear(struct counters *counters)
{
	counters_free_threads(counters);
	map_clear(&counters->strings);
	map_clear(&counters->symbols);
	map_clear(&counters->sites);
	map_clear(&counters->objects);
}

void *counters_grow(struct counters *counters, void *array, u32 *capacity, u32 first_capacity,
		    size_t item_bytes)
{
	u32 count = *capacity ? 2 * *capacity : first_capacity;
	void *larger = counters_allocate(count * item_bytes);

	if (!larger) {
		counters_lose(counters, SHM_LOST_TABLE_FULL, 1);
		return NULL;
	}
	if (array)
		memcpy(larger, array, *capacity * item_bytes);
	counters_free(array, *capacity * item_bytes);
	*capacity = count;
	return larger;
}

u32 counters_append(struct counters *counters, void *table, size_t table_bytes, u32 *count,
		    const void *row, size_t row_bytes)
{
	u32 index = *count;

	if (index >= table_bytes / row_bytes) {
		counters_lose(counters, SHM_LOST_TABLE_FULL, 1);
		return 0;
	}
	memcpy((char *)table + index * row_bytes, row, row_bytes);
	__atomic_store_n(count, index + 1, __ATOMIC_RELEASE);
	return index;
}

bool counters_send(struct counters *counters, enum ring_id id, const struct shm_event *event)
{
	struct shm_ring *ring = &counters->shm->rings[id];

	lock_take(&counters->lock);

	u64 head = ring->head;
	bool has_room = head - __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE) < SHM_RING_EVENTS;
	struct shm_event *slot = &ring->events[head % SHM_RING_EVENTS];

	if (has_room) {
		*slot = *event;
		if (id == RING_STEPS)
			slot->value = (s64)counters->steps_lost;
		__atomic_store_n(&ring->head, head + 1, __ATOMIC_RELEASE);
	}
	if (id == RING_STEPS)
		counters->steps_lost = has_room ? 0 : counters->steps_lost + 1;
	lock_release(&counters->lock);
	return has_room;
}

void counters_report(struct counters *counters, const struct shm_event *event)
{
	if (!counters_send(counters, RING_RARE, event))
		counters_lose(counters, SHM_LOST_EVENTS, 1);
}
