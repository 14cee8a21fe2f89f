/* How the shim itself is linked into the process. */
#pragma once

#include <stdbool.h>

/* Binds the shim's own weak references to what has been loaded since it was. */
void linkage_bind_weak(void);

/* Whether the shim came by LD_PRELOAD, not by injection. */
bool linkage_was_preloaded(void);
