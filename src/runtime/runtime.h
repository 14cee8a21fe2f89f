/*
 * An interpreter, recognised by the contents of its file. Everything outside this folder knows
 * interpreters only through this interface.
 */
#pragma once

#include "runtime/type.h"

/* Tries every type, and fails as `recognise` does. */
struct runtime *runtime_recognise(const struct binary *binary, GError **error);

/* What the walkers must know of a process that has the interpreter at `bias`. */
struct runtime_process runtime_describe(const struct runtime *runtime, u64 bias,
					const struct loaded_binary *executable);

/* What this build does not let us show, to follow its name in a sentence; or NULL. */
const char *runtime_caveat(struct runtime *runtime);

/* The role of the function that starts at this address of the file. */
enum runtime_role runtime_role(struct runtime *runtime, u64 function);

/* A source file within its library, or below `directory`, which ends in a slash. Both may be NULL.
 */
const char *runtime_shown_path(enum runtime_id id, const char *path, const char *directory);
