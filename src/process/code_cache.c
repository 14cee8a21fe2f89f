#include "process/code_cache.h"

#include <malloc.h>

#include "base/clock.h"
#include "walk/lease.h"

/* Some thousands of ordinary functions. */
#define LIMIT_MIN_BYTES (2UL << 20)
/*
 * During a lease (walk/lease.h), a walker uses a key without checking that it is known. One lease
 * can follow another.
 */
#define GRACE_NS (2ULL * LEASE_METHOD_MAX_NS)

struct code_cache {
	GHashTable *current, *retired;
	size_t current_bytes, limit_bytes;
	size_t revived_bytes; /* that have come back from `retired` */
	u64 retired_ns;
};

static void free_code(void *code)
{
	script_code_free(code);
}

struct code_cache *code_cache_new(void)
{
	struct code_cache cache = {
		.current = g_hash_table_new_full(NULL, NULL, NULL, free_code),
		.limit_bytes = LIMIT_MIN_BYTES,
	};

	return g_memdup2(&cache, sizeof(cache));
}

void code_cache_free(struct code_cache *cache)
{
	g_hash_table_unref(cache->current);
	g_clear_pointer(&cache->retired, g_hash_table_unref);
	g_free(cache);
}

static size_t size_of(struct script_code *code)
{
	return malloc_usable_size(code) + malloc_usable_size(code->name) +
	       malloc_usable_size(code->path) + malloc_usable_size(code->real_path);
}

void code_cache_add(struct code_cache *cache, u64 key, struct script_code *code)
{
	cache->current_bytes += size_of(code);
	g_hash_table_insert(cache->current, GSIZE_TO_POINTER(key), code);
}

const struct script_code *code_cache_find(struct code_cache *cache, u64 key)
{
	void *code = g_hash_table_lookup(cache->current, GSIZE_TO_POINTER(key));

	if (code || !cache->retired)
		return code;
	if (g_hash_table_steal_extended(cache->retired, GSIZE_TO_POINTER(key), NULL, &code)) {
		code_cache_add(cache, key, code);
		cache->revived_bytes += size_of(code);
	}
	return code;
}

static void retire(struct code_cache *cache, code_evicted_callback *on_evicted, void *context)
{
	GHashTableIter iterator;
	void *key;

	g_hash_table_iter_init(&iterator, cache->current);
	while (g_hash_table_iter_next(&iterator, &key, NULL))
		on_evicted(context, GPOINTER_TO_SIZE(key));
	cache->retired = cache->current;
	cache->retired_ns = clock_now_ns();
	cache->current = g_hash_table_new_full(NULL, NULL, NULL, free_code);
	cache->current_bytes = cache->revived_bytes = 0;
}

void code_cache_sweep(struct code_cache *cache, u64 drained_ns, code_evicted_callback *on_evicted,
		      void *context)
{
	if (cache->retired && drained_ns > cache->retired_ns + GRACE_NS) {
		g_clear_pointer(&cache->retired, g_hash_table_unref);
		/* A large program whose code stays in use is not described over and over. */
		cache->limit_bytes = MAX(LIMIT_MIN_BYTES, 2 * cache->revived_bytes);
	}
	if (!cache->retired && cache->current_bytes > cache->limit_bytes)
		retire(cache, on_evicted, context);
}
