/* The chunks of unwind rules that the kernel holds. When it is full, it starts again empty. */
#pragma once

#include "backend/bpf/maps/loader.h"
#include "elf/code.h"

struct unwind_row_map;

struct unwind_row_map *unwind_row_map_new(struct bpf_loader *loader);
void unwind_row_map_free(struct unwind_row_map *store);

/* Gives the kernel this chunk of a file, unless it has it. */
void unwind_row_map_add(struct unwind_row_map *store, u32 file, const struct chunk *chunk);
