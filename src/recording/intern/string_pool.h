/* Interned strings at fixed addresses. Those that are not pinned can be freed by mark and sweep. */
#pragma once

#include <stdbool.h>

struct string_pool;

struct string_pool *string_pool_new(void);
void string_pool_free(struct string_pool *pool);

/* Equal strings give the same pointer. A string that was once pinned lasts as long as the pool. */
const char *string_pool_add(struct string_pool *pool, const char *text, bool pins);

/* Keeps a pooled string through the next sweep. `string` may be NULL. */
void string_pool_mark(const char *string);

/* Frees the strings that are neither pinned nor marked, and clears the marks. */
void string_pool_sweep(struct string_pool *pool);
