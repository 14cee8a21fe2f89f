/* The chunks of unwind rows in the BPF maps. When those are full, they are emptied. */
#pragma once

#include "backend/bpf/load/loader.h"
#include "elf/code.h"

struct unwind_row_map;

struct unwind_row_map *unwind_row_map_new(struct bpf_loader *loader);
void unwind_row_map_free(struct unwind_row_map *map);

/* Loads this chunk of a file, unless it is loaded. */
void unwind_row_map_add(struct unwind_row_map *map, u32 file, const struct chunk *chunk);
