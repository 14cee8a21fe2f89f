/* How the shim itself is linked into the process. */
#pragma once

#include <stdbool.h>

/* Binds the shim's unresolved weak references to libraries that were loaded after the shim. */
void linkage_bind_weak(void);

/* Whether the shim was loaded by LD_PRELOAD, rather than by injection. */
bool linkage_was_preloaded(void);
