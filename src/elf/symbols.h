/* Looks up symbols by address. An address outside all symbols has no name, not the nearest one. */
#pragma once

#include "elf/binary.h"

struct symbols;

/*
 * Loads from .symtab, .dynsym, the PLT and .gopclntab, and from `debug`, which may be NULL. The
 * result is empty if either file has changed since it was opened.
 */
struct symbols *symbols_load(const struct binary *binary, const struct binary *debug);
void symbols_free(struct symbols *symbols);

/*
 * The symbol that covers `address`, or NULL. A symbol of size 0 covers only the function that
 * starts at it: pass that start as `function`, or `address` if it is unknown.
 */
const struct symbol *symbols_find(const struct symbols *symbols, u64 address, u64 function);

/* Whether every address from `function` up to `end` has the same symbol, or none. */
bool symbols_are_uniform(const struct symbols *symbols, u64 function, u64 end);

/* The name to display: demangled, and without its symbol version. The caller frees it. */
char *symbols_display_name(const char *name);
