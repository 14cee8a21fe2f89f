#include "recording/transform/source_merger.h"

#include "recording/transform/excerpts.h"

struct source_merger {
	struct recording *whole;
	const struct recording *part;
	/* Interned path -> 1 + index among the recording's sources. */
	GHashTable *in_whole, *in_part;
	GHashTable *added; /* path in the part -> path in the whole */
};

static GHashTable *index_sources(const struct recording *recording)
{
	GHashTable *indexes = g_hash_table_new(NULL, NULL);

	for (guint number = recording->sources->len; number; number--)
		g_hash_table_insert(
			indexes,
			(char *)g_array_index(recording->sources, struct source, number - 1).path,
			GUINT_TO_POINTER(number));
	return indexes;
}

static struct source *find(const struct recording *recording, GHashTable *indexes, const char *path)
{
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(indexes, path));

	return number ? &g_array_index(recording->sources, struct source, number - 1) : NULL;
}

struct source_merger *source_merger_new(struct recording *whole, const struct recording *part)
{
	struct source_merger merger = { whole, part, index_sources(whole), index_sources(part),
					g_hash_table_new(NULL, NULL) };

	return g_memdup2(&merger, sizeof(merger));
}

void source_merger_free(struct source_merger *merger)
{
	g_hash_table_unref(merger->in_whole);
	g_hash_table_unref(merger->in_part);
	g_hash_table_unref(merger->added);
	g_free(merger);
}

static const char *find_or_add(struct source_merger *merger, const struct source *source)
{
	struct recording *whole = merger->whole;

	for (guint version = 1;; version++) {
		g_autofree char *numbered =
			g_strdup_printf("%s (version %u)", source->path, version);
		const char *path = recording_string(whole, version > 1 ? numbered : source->path);
		struct source *known = find(whole, merger->in_whole, path);

		if (!known) {
			struct source copy = *source;

			copy.path = path;
			recording_copy_source(whole, &copy);
			g_hash_table_insert(merger->in_whole, (char *)path,
					    GUINT_TO_POINTER(whole->sources->len));
			return path;
		}
		if (known->changed == source->changed && known->digest == source->digest) {
			excerpts_join(known, source);
			return path;
		}
	}
}

const char *source_merger_add(struct source_merger *merger, const char *path)
{
	const struct source *source = find(merger->part, merger->in_part, path);

	if (source && !g_hash_table_contains(merger->added, path))
		g_hash_table_insert(merger->added, (char *)path,
				    (char *)find_or_add(merger, source));
	return g_hash_table_lookup(merger->added, path);
}
