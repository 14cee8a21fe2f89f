#include "recording/intern/table.h"

#include <stdbool.h>
#include <stddef.h>

#include "recording/intern/keys.h"

struct key {
	const void *bytes;
	size_t size;
};

struct entry {
	struct key key; /* first, so that `keys` can own the entry */
	uint32_t id;
	bool is_marked;
	uint64_t item[];
};

static struct entry *entry_of(const void *item)
{
	return (struct entry *)((const char *)item - offsetof(struct entry, item));
}

static guint hash_key(const void *pointer)
{
	const struct key *key = pointer;

	return key_hash_words(key->bytes, key->size);
}

static gboolean keys_equal(const void *one_pointer, const void *other_pointer)
{
	const struct key *one = one_pointer, *other = other_pointer;

	return one->size == other->size && memcmp(one->bytes, other->bytes, one->size) == 0;
}

void intern_table_init(struct intern_table *table)
{
	table->items = g_ptr_array_new();
	table->keys = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
	g_ptr_array_add(table->items, NULL);
}

void intern_table_clear(struct intern_table *table)
{
	g_ptr_array_unref(table->items);
	g_hash_table_unref(table->keys);
}

void *intern_table_add(struct intern_table *table, const void *item, size_t size, size_t key_size)
{
	struct entry *entry = g_hash_table_lookup(table->keys, &(struct key){ item, key_size });

	if (!entry) {
		entry = g_malloc(sizeof(*entry) + size);
		*entry = (struct entry){ { entry->item, key_size }, table->items->len };
		memcpy(entry->item, item, size);
		g_ptr_array_add(table->items, entry->item);
		g_hash_table_add(table->keys, entry);
	}
	return entry->item;
}

void intern_table_sweep(struct intern_table *table)
{
	guint kept = 1;

	for (guint id = 1; id < table->items->len; id++) {
		struct entry *entry = entry_of(table->items->pdata[id]);

		if (!entry->is_marked) {
			g_hash_table_remove(table->keys, entry);
			continue;
		}
		entry->is_marked = false;
		entry->id = kept++;
		table->items->pdata[entry->id] = entry->item;
	}
	g_ptr_array_set_size(table->items, (int)kept);
}

uint32_t intern_id(const void *item)
{
	return item ? entry_of(item)->id : 0;
}

void intern_mark(const void *item)
{
	if (item)
		entry_of(item)->is_marked = true;
}
