#include "elf/table_names/name_set.h"

#include <stdlib.h>
#include <string.h>

#define ALTERNATIVES_MAX 3

bool name_set_add(struct name_set *set, const char *name)
{
	if (set->is_open)
		return false;
	for (size_t index = 0; index < set->count; index++)
		if (set->names[index] == name)
			return false;
	if (name && set->count < NAME_SET_MAX)
		set->names[set->count++] = name;
	else
		set->is_open = true;
	return true;
}

bool name_set_merge(struct name_set *set, const struct name_set *other)
{
	bool changed = other->is_open ? name_set_add(set, NULL) : false;

	for (size_t index = 0; index < other->count; index++)
		changed |= name_set_add(set, other->names[index]);
	return changed;
}

/* Includes the last dot. */
static size_t owner_length(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 - name : 0;
}

static int compare_shortest_first(const void *one_pointer, const void *other_pointer)
{
	const char *one = *(const char *const *)one_pointer;
	const char *other = *(const char *const *)other_pointer;

	return (int)strlen(one) - (int)strlen(other) ?: strcmp(one, other);
}

static const char *list_members(struct name_set set, size_t owner, GStringChunk *strings)
{
	g_autoptr(GString) text = g_string_new_len(set.names[0], (gssize)owner);

	qsort((void *)set.names, set.count, sizeof(*set.names), compare_shortest_first);
	if (set.count > ALTERNATIVES_MAX)
		g_string_append_c(text, '*');
	else
		for (size_t index = 0; index < set.count; index++)
			g_string_append_printf(text, index ? " or %s" : "%s",
					       set.names[index] + owner);
	return g_string_chunk_insert_const(strings, text->str);
}

const char *name_set_describe(const struct name_set *set, GStringChunk *strings)
{
	if (set->is_open || set->count <= 1)
		return set->is_open ? NULL : set->names[0];

	const char *first = set->names[0];
	size_t owner = owner_length(first);
	bool share_member = true, share_owner = owner || set->count <= ALTERNATIVES_MAX;

	for (size_t index = 1; index < set->count; index++) {
		const char *name = set->names[index];

		share_member &= g_str_equal(name + owner_length(name), first + owner);
		share_owner &= owner_length(name) == owner && strncmp(name, first, owner) == 0;
	}
	if (share_member)
		return first + owner;
	return share_owner ? list_members(*set, owner, strings) : NULL;
}

int name_set_find(const struct name_set *set, const char *member, bool has_owner)
{
	int found = -1;

	for (int index = 0; index < set->count; index++) {
		const char *name = set->names[index];

		if (!g_str_equal(name + owner_length(name), member))
			continue;
		if (found >= 0 || has_owner != (owner_length(name) > 0))
			return -1;
		found = index;
	}
	return found;
}
