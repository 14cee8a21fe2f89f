/* What one file has by way of an allocator. */
#pragma once

#include "backend/backend.h"

/* Any such file is probed: the first in use, and those that some library binds to instead. */
bool allocator_file_is_one(const struct binary *binary);
bool allocator_file_is_shim(const struct binary *binary);

/* The usual one calls malloc, and is counted there. */
bool allocator_file_has_own_new(const struct binary *binary);

/* A new array of struct heap_site. */
GArray *allocator_file_sites(const struct binary *binary);
bool allocator_file_find(const struct binary *binary, const char *function, uint64_t *offset);

/* Whether a frame of this name is one of an allocator's entrances. */
bool allocator_file_has_name(const char *function);
