/* Names and unwind rows for PLT stubs, which have no symbols and often no CFI. */
#pragma once

#include "abi/unwind.h"
#include "elf/binary.h"

typedef void plt_callback(u64 address, u64 size, const char *target, void *context);

/* Calls back for each stub whose target has a name. */
void plt_list_stubs(const struct binary *binary, plt_callback *callback, void *context);

/* The address of a GOT slot that is bound to this name, or 0. */
u64 plt_find_slot(const struct binary *binary, const char *name);

/*
 * For an `address` without CFI: if it is in a PLT stub, _init or _fini, sets `row` and returns
 * true. In either case, lowers `end` to the next address where the result may differ.
 */
bool plt_row(const struct binary *binary, u64 address, struct unwind_row *row, u64 *end);
