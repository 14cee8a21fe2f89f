/* A made-up heap for a script walker to read, and the host's side of that walker. */
#pragma once

#include "../fuzz/image.h"
#include "runtime/runtime.h"
#include "walk/port.h"

#define HEAP IMAGE_START

extern struct walk walker;
extern u64 heap_used;
/* Makes walk_send_memory() fail. */
extern bool heap_out_of_room;
/* Key -> struct script_code, for all that the walker has described. */
extern GHashTable *heap_codes;

/* Clears the heap and the walk. `runtime` decodes what is described, and gets a binary. */
void heap_start(struct runtime *runtime);
/* For a process that has a second. */
void heap_add_runtime(struct runtime *runtime);
int heap_stop(void **state);

u64 heap_allocate(u64 size);
void heap_put(u64 address, const void *bytes, size_t size);
#define PUT(type, address, value) heap_put(address, &(type){ value }, sizeof(type))

/* With FUZZ_SEEDS naming a folder, saves the heap there for tests/fuzz, if it is small. */
void heap_save_seed(void);

/* Does that, and takes a new sample. */
enum walk_end heap_walk(void);
const struct script_frame *heap_frame(size_t index);
/* "" if the frame has none. */
const char *heap_name(size_t index);

/* Walks many times, each with other damage to the heap from `start` on. */
void heap_walk_damaged(u64 start);
