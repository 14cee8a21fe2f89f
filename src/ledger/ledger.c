#include "ledger/ledger.h"

#include <string.h>

void ledger_init(struct ledger *ledger, struct segment *segment,
		 const struct shim_settings *settings)
{
	*ledger = (struct ledger){ segment, settings };
	segment->min_slice_ns = settings->min_slice_ns;
	segment->counts = (struct segment_counts){ 1, 1, 1, 1, 1, 1, 1, 1 };
	ledger->truncated =
		ledger_symbol(ledger, &(struct symbol_names){ SYMBOL_TRUNCATED, 0, "" });
}

void ledger_clear(struct ledger *ledger)
{
	ledger_free_threads(ledger);
	map_clear(&ledger->strings);
	map_clear(&ledger->symbols);
	map_clear(&ledger->sites);
	map_clear(&ledger->objects);
}

void *ledger_enlarge(void *block, size_t old_size, size_t size)
{
	void *larger = ledger_allocate(size);

	if (larger && block) {
		memcpy(larger, block, old_size);
		ledger_free(block, old_size);
	}
	return larger;
}

u32 ledger_append(struct ledger *ledger, void *table, size_t table_bytes, u32 *count,
		  const void *row, size_t row_bytes)
{
	u32 index = *count;

	if (index >= table_bytes / row_bytes) {
		ledger_lose(ledger, SEGMENT_LOST_ROOM, 1);
		return 0;
	}
	memcpy((char *)table + index * row_bytes, row, row_bytes);
	__atomic_store_n(count, index + 1, __ATOMIC_RELEASE);
	return index;
}

bool ledger_send(struct ledger *ledger, enum ring_id id, const struct segment_event *event)
{
	struct segment_ring *ring = &ledger->segment->rings[id];

	ledger_lock(ledger);

	u64 head = ring->head;
	bool has_room = head - __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE) < SEGMENT_RING_EVENTS;
	struct segment_event *slot = &ring->events[head % SEGMENT_RING_EVENTS];

	if (has_room) {
		*slot = *event;
		if (id == RING_STEPS)
			slot->value = (s64)ledger->steps_lost;
		__atomic_store_n(&ring->head, head + 1, __ATOMIC_RELEASE);
	}
	if (id == RING_STEPS)
		ledger->steps_lost = has_room ? 0 : ledger->steps_lost + 1;
	ledger_unlock(ledger);
	return has_room;
}

void ledger_report(struct ledger *ledger, const struct segment_event *event)
{
	if (!ledger_send(ledger, RING_RARE, event))
		ledger_lose(ledger, SEGMENT_LOST_EVENTS, 1);
}
