#include "recording/text/thread_groups.h"

#include "recording/text/label.h"

/* Up to this many names that differ only in their numbers stay apart. */
#define ALIKE_NAMES_MAX 8

struct thread_groups {
	const struct recording *recording;
	GHashTable *patterns; /* interned script name -> the same with "*" for each number */
	GHashTable *counts; /* pattern, which it owns -> how many names have it */
};

char *thread_groups_pattern(const char *name)
{
	GString *pattern = g_string_new(NULL);

	while (*name) {
		size_t digits = strspn(name, "0123456789");

		g_string_append_c(pattern, digits ? '*' : *name);
		name += digits ?: 1;
	}
	return g_string_free(pattern, false);
}

struct thread_groups *thread_groups_new(const struct recording *recording)
{
	struct thread_groups groups = {
		.recording = recording,
		.patterns = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};

	for (uint32_t id = 0; id < recording->threads->len; id++) {
		const char *name = recording_thread(recording, id)->script_name;

		if (!name || g_hash_table_contains(groups.patterns, name))
			continue;

		char *pattern = thread_groups_pattern(name);
		guint count = GPOINTER_TO_UINT(g_hash_table_lookup(groups.counts, pattern));

		g_hash_table_insert(groups.counts, g_strdup(pattern), GUINT_TO_POINTER(count + 1));
		g_hash_table_insert(groups.patterns, (void *)name, pattern);
	}
	return g_memdup2(&groups, sizeof(groups));
}

void thread_groups_free(struct thread_groups *groups)
{
	if (!groups)
		return;
	g_hash_table_unref(groups->patterns);
	g_hash_table_unref(groups->counts);
	g_free(groups);
}

const char *thread_groups_name(const struct thread_groups *groups, uint32_t id)
{
	const struct thread *thread = recording_thread(groups->recording, id);
	const char *pattern = g_hash_table_lookup(groups->patterns, thread->script_name);

	if (pattern &&
	    GPOINTER_TO_UINT(g_hash_table_lookup(groups->counts, pattern)) > ALIKE_NAMES_MAX)
		return pattern;
	return thread_shown_name(thread);
}
