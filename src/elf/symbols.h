/* Function names by address. An address outside every symbol has no name, never a neighbour's. */
#pragma once

#include "elf/binary.h"

struct symbols;

/*
 * From .symtab, .dynsym, the PLT and Go's table; and from `debug`, which may be NULL. There are
 * none if a file has changed since it was opened.
 */
struct symbols *symbols_load(const struct binary *binary, const struct binary *debug);
void symbols_free(struct symbols *symbols);

/*
 * The symbol that covers `address`, or NULL. One without a size covers only the function that
 * starts with it: pass that function's start, or `address` if it is not known.
 */
const struct symbol *symbols_find(const struct symbols *symbols, u64 address, u64 function);

/* Whether every address from `function` up to `end` has the same symbol, or none. */
bool symbols_are_uniform(const struct symbols *symbols, u64 function, u64 end);

/* The name for people: demangled, without a version. The caller frees it. */
char *symbols_display_name(const char *name);
