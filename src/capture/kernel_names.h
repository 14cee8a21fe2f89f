/* Names kernel addresses, keeping up with modules and BPF programs that come and go. */
#pragma once

#include "binary/kernel_symbols.h"

struct kernel_names;

/* Takes tens of milliseconds. */
struct kernel_names *kernel_names_load(void);
void kernel_names_free(struct kernel_names *names);

bool kernel_names_are_hidden(const struct kernel_names *names);

/* The function of a frame in a stack that starts with the innermost. Its name may be NULL. */
struct kernel_symbol kernel_names_find(struct kernel_names *names, const u64 *stack, size_t index);
