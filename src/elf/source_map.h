/* Files, lines and inlined functions, from DWARF. */
#pragma once

#include "elf/debug_file.h"

struct source_map;

struct source_place {
	const char *function; /* perhaps mangled; may be NULL */
	const char *path; /* may be NULL */
	int line;
};

/*
 * NULL if the file has no DWARF, or a part of that is in a shared file which is not to be found as
 * debug_file_find_shared() looks. The binary must outlive the result, and that its strings.
 */
struct source_map *source_map_open(const struct binary *binary, const char *path,
				   debug_file_opener *open_file, void *context);
void source_map_free(struct source_map *map);

/* A new array of struct source_place: the real function, then each that is inlined in the last. */
GArray *source_map_find(struct source_map *map, u64 address);
