#include "symbolize/stack_cache.h"

union packed_stack {
	struct resolved_stack resolved;
	void *pointer;
};

G_STATIC_ASSERT(sizeof(union packed_stack) == sizeof(void *));

/* One process's tables from id to union packed_stack. */
struct stacks {
	GHashTable *current;
	GHashTable *old; /* those of the period before */
};

struct stack_cache {
	struct process_table *processes;
	unsigned int key; /* of struct stacks */
};

static void on_remove(void *context, struct process *process, void *state)
{
	struct stacks *stacks = state;

	g_hash_table_unref(stacks->current);
	g_hash_table_unref(stacks->old);
	g_free(stacks);
}

struct stack_cache *stack_cache_new(struct process_table *processes)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	struct stack_cache cache = { processes,
				     process_table_add_observer(processes, &observer, NULL) };

	return g_memdup2(&cache, sizeof(cache));
}

void stack_cache_free(struct stack_cache *cache)
{
	process_table_remove_observer(cache->processes, cache->key);
	g_free(cache);
}

void stack_cache_add(struct stack_cache *cache, pid_t pid, uint64_t id, struct resolved_stack stack)
{
	struct process *process = process_table_get(cache->processes, pid);
	struct stacks *stacks = process_state(process, cache->key);
	union packed_stack packed = { stack };

	if (!stacks) {
		stacks = process_set_state(process, cache->key, g_new(struct stacks, 1));
		*stacks = (struct stacks){ g_hash_table_new(NULL, NULL),
					   g_hash_table_new(NULL, NULL) };
	}
	g_hash_table_insert(stacks->current, GSIZE_TO_POINTER(id), packed.pointer);
}

bool stack_cache_find(const struct stack_cache *cache, pid_t pid, uint64_t id,
		      struct resolved_stack *stack)
{
	const struct stacks *stacks =
		process_state(process_table_find(cache->processes, pid), cache->key);
	const void *key = GSIZE_TO_POINTER(id);
	union packed_stack packed;

	if (!stacks ||
	    (!g_hash_table_lookup_extended(stacks->current, key, NULL, &packed.pointer) &&
	     !g_hash_table_lookup_extended(stacks->old, key, NULL, &packed.pointer)))
		return false;
	*stack = packed.resolved;
	return true;
}

void stack_cache_refresh(struct stack_cache *cache, pid_t pid, uint64_t id)
{
	struct resolved_stack stack;

	if (stack_cache_find(cache, pid, id, &stack))
		stack_cache_add(cache, pid, id, stack);
}

void stack_cache_age(struct stack_cache *cache)
{
	g_autoptr(GPtrArray) processes = process_table_list(cache->processes, cache->key);

	for (guint index = 0; index < processes->len; index++) {
		struct stacks *stacks = process_state(processes->pdata[index], cache->key);

		g_hash_table_unref(stacks->old);
		stacks->old = stacks->current;
		stacks->current = g_hash_table_new(NULL, NULL);
	}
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

void stack_cache_compact(struct stack_cache *cache, struct compaction *compaction)
{
	g_autoptr(GPtrArray) processes = process_table_list(cache->processes, cache->key);

	for (guint index = 0; index < processes->len; index++) {
		const struct stacks *stacks = process_state(processes->pdata[index], cache->key);

		keep_all(stacks->current, compaction);
		keep_all(stacks->old, compaction);
	}
}
