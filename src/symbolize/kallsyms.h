/* The kernel's function names, from /proc/kallsyms. */
#pragma once

#include "abi/types.h"

struct kernel_symbols;

struct kernel_symbol {
	u64 address;
	const char *name, *module; /* NULL if no function is known there */
};

/* Never NULL; empty if the kernel hides its addresses. Takes tens of milliseconds. */
struct kernel_symbols *kernel_symbols_load(const char *kallsyms_path, const char *modules_path);
void kernel_symbols_free(struct kernel_symbols *symbols);

bool kernel_symbols_are_empty(const struct kernel_symbols *symbols);

/* The function around `address`. The strings belong to `symbols`. */
struct kernel_symbol kernel_symbols_find(const struct kernel_symbols *symbols, u64 address);
