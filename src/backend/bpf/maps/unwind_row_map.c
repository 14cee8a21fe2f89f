#include "backend/bpf/maps/unwind_row_map.h"

#include <bpf/bpf.h>
#include <string.h>

struct unwind_row_map {
	struct bpf_loader *loader;
	GHashTable *loaded; /* chunk keys, packed into the pointers */
	u32 rows_used;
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

struct unwind_row_map *unwind_row_map_new(struct bpf_loader *loader)
{
	struct unwind_row_map *store = g_new0(struct unwind_row_map, 1);

	store->loader = loader;
	store->loaded = g_hash_table_new(hash_key, NULL);
	return store;
}

void unwind_row_map_free(struct unwind_row_map *store)
{
	if (!store)
		return;
	g_hash_table_unref(store->loaded);
	g_free(store);
}

/* Code that is still hot comes back with its next sample. */
static void empty(struct unwind_row_map *store)
{
	GHashTableIter iterator;
	union packed_key packed;

	g_hash_table_iter_init(&iterator, store->loaded);
	while (g_hash_table_iter_next(&iterator, &packed.pointer, NULL))
		bpf_map_delete_elem(store->loader->chunks_fd, &packed.key);
	g_hash_table_remove_all(store->loaded);
	bpf_loader_wait_for_samples(store->loader);
	store->rows_used = 0;
}

void unwind_row_map_add(struct unwind_row_map *store, u32 file, const struct chunk *chunk)
{
	union packed_key packed = { .key = { file, chunk->index } };

	if (g_hash_table_contains(store->loaded, packed.pointer))
		return;
	if (store->rows_used + chunk->count > UNWIND_ROW_SLOTS ||
	    g_hash_table_size(store->loaded) == UNWIND_CHUNK_SLOTS)
		empty(store);

	struct chunk_place place = { store->rows_used, chunk->count };

	memcpy(store->loader->rows + place.first, chunk->rows,
	       place.count * sizeof(struct unwind_row));
	if (bpf_map_update_elem(store->loader->chunks_fd, &packed.key, &place, BPF_ANY) == 0) {
		store->rows_used += place.count;
		g_hash_table_add(store->loaded, packed.pointer);
	}
}
