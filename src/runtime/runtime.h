/*
 * An interpreter, recognised by the contents of its file. Everything outside this folder knows
 * interpreters only through this interface.
 */
#pragma once

#include "runtime/type.h"

/* The descriptors, in the registry's order. Ends with NULL. */
extern const struct runtime_type *const runtime_types[];

/* NULL for RUNTIME_NONE, or an id that is not in the registry. */
const struct runtime_type *runtime_type_of(u64 id);

/* NULL unless it is a script frame in one of the registry's languages. */
const struct runtime_type *runtime_type_of_frame(const struct frame *frame);

/* The languages' titles for a message: "A, B or C", given "or". The caller frees it. */
char *runtime_list_titles(const char *conjunction);

/* Whether a name in a perf map is one that this interpreter wrote for its own scripts. */
bool runtime_owns_perf_symbol(const struct runtime_type *type, const char *name);

/* Tries each descriptor's `recognise`, and fails as that does. */
struct runtime *runtime_recognise(const struct binary *binary, GError **error);

/* Whether this value of hidden_threads.variable, which may be NULL, turns the setting on. */
bool runtime_hides_threads(const char *value);

/* What the walkers must know of a process that has the interpreter at `bias`. */
struct runtime_process runtime_describe(const struct runtime *runtime, u64 bias,
					const struct loaded_binary *executable);

/* What cannot be shown for this build, worded to follow its name in a sentence; or NULL. */
const char *runtime_caveat(struct runtime *runtime);

/* The role of the function that starts at this address of the file. */
enum runtime_role runtime_role(struct runtime *runtime, u64 function);

/* Tries each descriptor's `read_builtins`. The binary must outlive the result, which may be NULL.
 */
struct table_names *runtime_read_builtins(const struct binary *binary, const char *path);

/* Shortens `path` relative to its library, or to `directory` (ending in /). Both may be NULL. */
const char *runtime_shown_path(enum runtime_id id, const char *path, const char *directory);
