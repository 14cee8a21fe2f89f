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
	struct unwind_row_map *map = g_new0(struct unwind_row_map, 1);

	map->loader = loader;
	map->loaded = g_hash_table_new(hash_key, NULL);
	return map;
}

void unwind_row_map_free(struct unwind_row_map *map)
{
	if (!map)
		return;
	g_hash_table_unref(map->loaded);
	g_free(map);
}

/* The rows of code that is still hot are loaded again at its next sample. */
static void empty(struct unwind_row_map *map)
{
	GHashTableIter iterator;
	union packed_key packed;

	g_hash_table_iter_init(&iterator, map->loaded);
	while (g_hash_table_iter_next(&iterator, &packed.pointer, NULL))
		bpf_map_delete_elem(map->loader->chunks_fd, &packed.key);
	g_hash_table_remove_all(map->loaded);
	bpf_loader_wait_for_samples(map->loader);
	map->rows_used = 0;
}

void unwind_row_map_add(struct unwind_row_map *map, u32 file, const struct chunk *chunk)
{
	union packed_key packed = { .key = { file, chunk->index } };

	if (g_hash_table_contains(map->loaded, packed.pointer))
		return;
	if (map->rows_used + chunk->count > UNWIND_ROW_SLOTS ||
	    g_hash_table_size(map->loaded) == UNWIND_CHUNK_SLOTS)
		empty(map);

	struct chunk_rows range = { map->rows_used, chunk->count };

	memcpy(map->loader->rows + range.first, chunk->rows,
	       range.count * sizeof(struct unwind_row));
	if (bpf_map_update_elem(map->loader->chunks_fd, &packed.key, &range, BPF_ANY) == 0) {
		map->rows_used += range.count;
		g_hash_table_add(map->loaded, packed.pointer);
	}
}
