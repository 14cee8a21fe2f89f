/*
 * Sorts stacks into a few kinds, by the code that was running. What an interpreter and the C
 * library do for a script counts as that script's, and a built-in that a library calls as the
 * library's.
 */
#pragma once

#include "recording/recording.h"

enum code_kind {
	KIND_OWN,
	KIND_BUILTIN, /* that own code called */
	KIND_LIBRARY,
	KIND_PROGRAM, /* an installed program that the target runs */
	KIND_INTERPRETER, /* with no script above it, as at start-up and shutdown */
	KIND_COLLECTOR,
	KIND_KERNEL,
	KIND_UNKNOWN,
	CODE_KINDS,
};

struct stack_kind {
	enum code_kind kind;
	const struct frame
		*frame; /* of a library or program, the innermost one that has a package; or NULL */
};

/* A waker's frames are left out. */
struct stack_kind kinds_of_stack(const struct recording *recording, uint32_t stack);

/* The same, but the kernel and the collector count for the code that led to them. */
struct stack_kind kinds_of_caller(const struct recording *recording, uint32_t stack);

/* "own code", "garbage collector" and so on. */
const char *kinds_title(enum code_kind kind);
