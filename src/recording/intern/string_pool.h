/* Interned strings at fixed addresses. Those that are not pinned can be freed by mark and sweep. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A pool is a set of strings. The caller unrefs it. */
GHashTable *string_pool_new(void);

/* Equal strings give the same pointer. A string that was once pinned lasts as long as the pool. */
const char *string_pool_add(GHashTable *pool, const char *text, bool pins);

/* Keeps a pooled string through the next sweep. `string` may be NULL. */
void string_pool_mark(const char *string);

/* Frees the strings that are neither pinned nor marked, and clears the marks. */
void string_pool_sweep(GHashTable *pool);
