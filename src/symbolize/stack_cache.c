#include "symbolize/stack_cache.h"

union packed_stack {
	struct resolved_stack resolved;
	void *pointer;
};
G_STATIC_ASSERT(sizeof(union packed_stack) == sizeof(void *));

void stack_cache_init(struct stack_cache *cache)
{
	cache->current = g_hash_table_new(NULL, NULL);
	cache->old = g_hash_table_new(NULL, NULL);
}

void stack_cache_clear(struct stack_cache *cache)
{
	g_hash_table_unref(cache->current);
	g_hash_table_unref(cache->old);
}

void stack_cache_add(struct stack_cache *cache, uint64_t id, struct resolved_stack stack)
{
	union packed_stack packed = { stack };

	g_hash_table_insert(cache->current, GSIZE_TO_POINTER(id), packed.pointer);
}

bool stack_cache_find(const struct stack_cache *cache, uint64_t id, struct resolved_stack *stack)
{
	const void *key = GSIZE_TO_POINTER(id);
	union packed_stack packed;

	if (!g_hash_table_lookup_extended(cache->current, key, NULL, &packed.pointer) &&
	    !g_hash_table_lookup_extended(cache->old, key, NULL, &packed.pointer))
		return false;
	*stack = packed.resolved;
	return true;
}

void stack_cache_refresh(struct stack_cache *cache, uint64_t id)
{
	struct resolved_stack stack;

	if (stack_cache_find(cache, id, &stack))
		stack_cache_add(cache, id, stack);
}

void stack_cache_age(struct stack_cache *cache)
{
	g_hash_table_unref(cache->old);
	cache->old = cache->current;
	cache->current = g_hash_table_new(NULL, NULL);
}

static void keep_all(GHashTable *stacks, struct compaction *compaction)
{
	union packed_stack packed;
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, stacks);
	while (g_hash_table_iter_next(&iterator, NULL, &packed.pointer)) {
		packed.resolved.stack = compaction_keep(compaction, packed.resolved.stack);
		g_hash_table_iter_replace(&iterator, packed.pointer);
	}
}

void stack_cache_keep(struct stack_cache *cache, struct compaction *compaction)
{
	keep_all(cache->current, compaction);
	keep_all(cache->old, compaction);
}
