/* Finds the allocator functions that an ELF file defines. */
#pragma once

#include "backend/backend.h"

/* Whether it defines malloc and free. Each such file is probed: a library may bind to any. */
bool allocator_file_is_one(const struct binary *binary);
bool allocator_file_is_shim(const struct binary *binary);

/* The usual operator new calls malloc, and is counted there. */
bool allocator_file_has_own_new(const struct binary *binary);

/* A new array of struct heap_site. */
GArray *allocator_file_sites(const struct binary *binary);
bool allocator_file_find(const struct binary *binary, const char *function, uint64_t *offset);

/* Whether a function of this name is an entry point of an allocator. */
bool allocator_file_has_name(const char *function);
