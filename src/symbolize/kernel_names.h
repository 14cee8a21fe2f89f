/* Names kernel addresses, keeping up with modules and BPF programs that come and go. */
#pragma once

#include "symbolize/kallsyms.h"

struct kernel_names;

struct kernel_names *kernel_names_new(void);
void kernel_names_free(struct kernel_names *names);

/* Has a thread read the symbols, once. That takes tens of milliseconds, which lookups wait for. */
void kernel_names_begin_loading(struct kernel_names *names);
bool kernel_names_are_loaded(const struct kernel_names *names);

bool kernel_names_are_hidden(struct kernel_names *names);

/* The function of a frame in a stack that starts with the innermost. Its name may be NULL. */
struct kernel_symbol kernel_names_find(struct kernel_names *names, const u64 *stack, size_t index);
