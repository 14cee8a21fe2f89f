/*
 * Two hooks in the interpreter's GOT, which work for any language.
 *
 * One, on pthread_setname_np(), records thread names: asking the kernel later could violate a
 * seccomp filter. The other, on malloc and mmap, calls `tick`, so that the end of tracing is
 * noticed soon even if events are rare.
 */
#pragma once

/* `interpreter` is an address in its file. `tick` may be NULL; any thread may call it. */
void interpreter_got_hook(const void *interpreter, void (*tick)(void));
void interpreter_got_unhook(void);

/* The name that the calling thread has given itself since the hooks were installed, or NULL. */
const char *interpreter_got_thread_name(void);
