#include "recording/intern/string_pool.h"

#include <stddef.h>
#include <string.h>

struct entry {
	bool is_pinned, is_marked;
	char text[];
};

static struct entry *entry_of(const char *text)
{
	return (struct entry *)(text - offsetof(struct entry, text));
}

static void free_text(void *text)
{
	g_free(entry_of(text));
}

GHashTable *string_pool_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, free_text, NULL);
}

const char *string_pool_add(GHashTable *pool, const char *text, bool pins)
{
	char *string = g_hash_table_lookup(pool, text);

	if (!string) {
		size_t size = strlen(text) + 1;
		struct entry *entry = g_malloc0(sizeof(*entry) + size);

		string = memcpy(entry->text, text, size);
		g_hash_table_add(pool, string);
	}
	entry_of(string)->is_pinned |= pins;
	return string;
}

void string_pool_mark(const char *string)
{
	if (string)
		entry_of(string)->is_marked = true;
}

static gboolean sweep_text(void *text, void *value, void *unused)
{
	struct entry *entry = entry_of(text);
	bool is_kept = entry->is_pinned || entry->is_marked;

	entry->is_marked = false;
	return !is_kept;
}

void string_pool_sweep(GHashTable *pool)
{
	g_hash_table_foreach_remove(pool, sweep_text, NULL);
}
