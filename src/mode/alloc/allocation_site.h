/* Finds an allocation's site in its stack: the "operation" in the output of `alloc`. */
#pragma once

#include "recording/recording.h"

/* The strings are the recording's. */
struct allocation_site {
	const char *file, *type, *name;
};

/*
 * `receiver` is the class of the innermost frame's first argument, or "". If `is_starting`, a stack
 * without script frames counts as the interpreter's start-up.
 */
struct allocation_site allocation_site_of(struct recording *recording, uint32_t stack,
					  const char *receiver, bool is_starting);

/* Whether a module is a C, C++ or allocator library, whose frames are not the site. */
bool module_is_allocator(const char *module);

bool allocation_site_is_script(const struct allocation_site *site);
