/*
 * Two hooks on the interpreter's own imports, which serve any language.
 *
 * One learns threads' names as they are set: asking the kernel later could break a seccomp filter.
 * The other is on malloc and mmap, so that the end of tracing is noticed soon even if events are
 * rare.
 */
#pragma once

#include <stdbool.h>

/* `interpreter` is an address in its file. `tick` may be NULL; any thread may call it. */
void interpreter_imports_hook(const void *interpreter, void (*tick)(void));
void interpreter_imports_unhook(void);

/* The name that the calling thread has given itself since the hooks went on, or NULL. */
const char *interpreter_imports_thread_name(void);
