/*
 * Interned structs at fixed addresses. Each also has an id, for files and for compact references:
 * ids count from 1, and 0 stands for NULL. Unused items are freed by mark and sweep.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct intern_table {
	GPtrArray *items; /* by id */
	GHashTable *keys;
};

void intern_table_init(struct intern_table *table);
void intern_table_clear(struct intern_table *table);

/*
 * Returns the table's copy of `item`, which it makes if it has none. Items are the same if their
 * first `key_size` bytes are. Those must be whole 64-bit words, without padding.
 */
void *intern_table_add(struct intern_table *table, const void *item, size_t size, size_t key_size);

/* Frees the items that are not marked, renumbers the others, and clears the marks. */
void intern_table_sweep(struct intern_table *table);

/* These two take an item of any table, or NULL. */
uint32_t intern_id(const void *item);
void intern_mark(const void *item);

/* One more than the highest id. */
static inline uint32_t intern_table_end(const struct intern_table *table)
{
	return table->items->len;
}

static inline const void *intern_table_get(const struct intern_table *table, uint32_t id)
{
	return table->items->pdata[id];
}
