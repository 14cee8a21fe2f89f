/*
 * Numbered entry points, built in so that no executable memory has to be made. Each saves the
 * registers of a call and passes them to stub_on_call() with its number.
 */
#pragma once

#include "abi/types.h"

#define STUB_COUNT 2048
#define STUB_ARGUMENTS 6

/* A call of a function that has only integers and pointers for arguments. */
struct stub_call {
	u64 arguments[STUB_ARGUMENTS];
	u64 plt_register; /* in which mold's PLT names the slot that the loader is to bind */
	void *target;
};

void *stub_address(u32 number);

/* Returns STUB_COUNT if the address is not in a stub. */
u32 stub_number(const void *address);

/* Calls `call->target` with the saved registers. */
u64 stub_forward(const struct stub_call *call);

/* What the stubs call, with `call->target` unset. redirect.c defines it. */
u64 stub_on_call(struct stub_call *call, u32 number);
