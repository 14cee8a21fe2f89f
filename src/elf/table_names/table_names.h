/*
 * Names for the functions that a file lists in tables of its own, such as an interpreter's methods.
 *
 * A listed function is often not on the stack while it works: it has left by a tail call, or runs
 * in a part that the compiler split off. Code that was called through a pointer therefore gets the
 * name of a listed function if jumps lead there from that one, and from no other that is exported
 * or has its address taken. Where several listed functions lead there, see name_set_describe().
 */
#pragma once

#include "elf/functions.h"
#include "elf/table_names/data_words.h"
#include "elf/table_names/name_set.h"

struct table_entry {
	u64 function; /* may be in several entries */
	char *name; /* NULL if the function is listed for a use that has no name */
};

/* An empty array of struct table_entry, which owns the entries' names. */
GArray *table_entries_new(void);

struct exported_name {
	const char *symbol, *name;
};

/* Adds an entry for each of these that the file exports. The list ends with zeros. */
void table_entries_add_exported(GArray *entries, const struct binary *binary,
				const struct exported_name *list);

/* How a function on a stack was called. */
enum call_kind {
	CALL_DIRECT, /* or in an unknown way */
	CALL_FROM_LOOP, /* directly, by an interpreter's evaluation loop */
	CALL_BY_POINTER,
	CALL_KINDS,
};

struct table_names;

/*
 * Takes ownership of `functions`, and copies the names. Without `data`, only the listed functions
 * get names. Returns NULL if there are none.
 */
struct table_names *table_names_new(const struct binary *binary, struct functions *functions,
				    const struct data_words *data, const GArray *entries);
void table_names_free(struct table_names *names);

struct table_name {
	const char *name; /* may be NULL, even with candidates */
	const struct name_set *candidates; /* NULL unless there are several, and all are known */
};

/* The name of the code at `address`. `names` may be NULL, and owns the result. */
struct table_name table_names_find(const struct table_names *names, u64 address,
				   enum call_kind call);
