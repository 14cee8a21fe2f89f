/* What a program was doing when it allocated, read from its stack. */
#pragma once

#include "recording/recording.h"

/* The strings are the recording's. */
struct operation {
	const char *file, *type, *name;
};

struct circumstances {
	const char *receiver; /* the class of the innermost frame's first argument, or "" */
	bool is_starting; /* without script frames, this would be an interpreter getting ready */
};

struct operation operation_of(struct recording *recording, uint32_t stack,
			      const struct circumstances *circumstances);

/* Whether a file is one whose functions only pass an allocation on. */
bool operation_is_allocator_module(const char *module);

bool operation_is_scripted(const struct operation *operation);
