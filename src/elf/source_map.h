/* Maps addresses to source files, lines and inlined functions, from DWARF. */
#pragma once

#include "elf/debug_file.h"

struct source_map;

struct source_place {
	const char *function; /* perhaps mangled; may be NULL */
	const char *path; /* may be NULL */
	int line;
	const char *directory; /* the compiler's, to which `path` may be relative; may be NULL */
};

/*
 * Returns NULL if the file has no DWARF, or needs a dwz file that debug_file_find_shared() cannot
 * find. The binary must outlive the map, and the strings of a source_place live as long as the map.
 */
struct source_map *source_map_open(const struct binary *binary, const char *path,
				   debug_file_opener *open_file, void *context);
void source_map_free(struct source_map *map);

/* A new array of struct source_place: the real function, then its inlined calls, inwards. */
GArray *source_map_find(struct source_map *map, u64 address);
