#include "capture/rule_store.h"

#include <bpf/bpf.h>
#include <string.h>

struct rule_store {
	struct probes *probes;
	GHashTable *loaded; /* chunk keys, packed into the pointers */
	u32 rules_used;
};

union packed_key {
	struct chunk_key key;
	void *pointer;
};

static guint hash_key(const void *pointer)
{
	union packed_key packed = { .pointer = (void *)pointer };

	return packed.key.file * 4099 + packed.key.index;
}

struct rule_store *rule_store_new(struct probes *probes)
{
	struct rule_store *store = g_new0(struct rule_store, 1);

	store->probes = probes;
	store->loaded = g_hash_table_new(hash_key, NULL);
	return store;
}

void rule_store_free(struct rule_store *store)
{
	if (!store)
		return;
	g_hash_table_unref(store->loaded);
	g_free(store);
}

/* Code that is still hot comes back with its next sample. */
static void empty(struct rule_store *store)
{
	GHashTableIter iterator;
	union packed_key packed;

	g_hash_table_iter_init(&iterator, store->loaded);
	while (g_hash_table_iter_next(&iterator, &packed.pointer, NULL))
		bpf_map_delete_elem(store->probes->chunks_fd, &packed.key);
	g_hash_table_remove_all(store->loaded);
	probes_wait_for_samples(store->probes);
	store->rules_used = 0;
}

void rule_store_add(struct rule_store *store, u32 file, const struct chunk *chunk)
{
	union packed_key packed = { .key = { file, chunk->index } };

	if (g_hash_table_contains(store->loaded, packed.pointer))
		return;
	if (store->rules_used + chunk->count > PROBES_RULE_SLOTS ||
	    g_hash_table_size(store->loaded) == PROBES_CHUNK_SLOTS)
		empty(store);

	struct chunk_place place = { store->rules_used, chunk->count };

	memcpy(store->probes->rules + place.first, chunk->rules, place.count * sizeof(struct rule));
	if (bpf_map_update_elem(store->probes->chunks_fd, &packed.key, &place, BPF_ANY) == 0) {
		store->rules_used += place.count;
		g_hash_table_add(store->loaded, packed.pointer);
	}
}
