/* Names kernel addresses, keeping up with modules and BPF programs that come and go. */
#pragma once

#include <glib.h>

#include "symbolize/kallsyms.h"

struct kernel_names;

/* Lists the kernel's BPF programs, whose sizes kallsyms does not give. */
struct program_lister {
	/*
	 * A new array of struct symbol, with names in `names`. Sets the id of the newest program.
	 */
	GArray *(*list)(GStringChunk *names, u32 *newest);
	bool (*has_newer)(u32 newest);
};

struct kernel_names *kernel_names_new(struct program_lister programs);
void kernel_names_free(struct kernel_names *names);

/* Has a thread read the symbols, once. That takes tens of milliseconds, which lookups wait for. */
void kernel_names_begin_loading(struct kernel_names *names);
bool kernel_names_are_loaded(const struct kernel_names *names);

bool kernel_names_are_hidden(struct kernel_names *names);

/* The function of a frame in a stack that starts with the innermost. Its name may be NULL. */
struct kernel_symbol kernel_names_find(struct kernel_names *names, const u64 *stack, size_t index);
