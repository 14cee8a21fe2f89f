/*
 * Numbered entry points, built in so that no executable memory has to be made. Each saves the
 * registers of a call and passes them to trampoline_on_call() with its number.
 */
#pragma once

#include "abi/types.h"

#define TRAMPOLINE_COUNT 2048
#define TRAMPOLINE_ARGUMENTS 6

/* A call of a function that has only integers and pointers for arguments. */
struct trampoline_call {
	u64 arguments[TRAMPOLINE_ARGUMENTS];
	u64 plt_register; /* in which mold's PLT names the slot that the loader is to bind */
	void *target;
};

void *trampoline_address(u32 number);

/* Returns TRAMPOLINE_COUNT if the address is not in a trampoline. */
u32 trampoline_number(const void *address);

/* Calls `call->target` with the saved registers. */
u64 trampoline_forward(const struct trampoline_call *call);

/* What the trampolines call, with `call->target` unset. redirect.c defines it. */
u64 trampoline_on_call(struct trampoline_call *call, u32 number);
