/* The dotted names that a function may be running under, and one name that is true of them all. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define NAME_SET_MAX 8

/* Empty when zeroed. */
struct name_set {
	const char *names[NAME_SET_MAX]; /* interned: equal names are the same pointer */
	unsigned char count;
	bool is_open; /* there are further names, which are not known */
};

/* These return whether `set` changed. Adding NULL makes it open. */
bool name_set_add(struct name_set *set, const char *name);
bool name_set_merge(struct name_set *set, const struct name_set *other);

/*
 * The only name; or "union" for set.union and frozenset.union; or "re.Pattern.sub or subn" for up
 * to three members of one owner, and "str.*" for more; or else NULL. New text goes into `strings`.
 */
const char *name_set_describe(const struct name_set *set, GStringChunk *strings);

/* The index of the only name that is `member`, with or without an owner as asked; or -1. */
int name_set_find(const struct name_set *set, const char *member, bool has_owner);
