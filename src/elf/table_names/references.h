/* The addresses that machine code refers to, found by decoding it instruction by instruction. */
#pragma once

#include "elf/binary.h"

enum reference_kind {
	REFERENCE_CALL,
	REFERENCE_JUMP, /* conditional or not, to a place outside the code that is decoded */
	REFERENCE_JUMP_THROUGH, /* the target is a word that holds the destination, as in a PLT */
	REFERENCE_OPERAND, /* an address in any other instruction, or a constant that may be one */
};

typedef void reference_callback(enum reference_kind kind, u64 target, void *context);

/* `code` must begin with an instruction. */
void references_list(const struct binary *binary, struct span code, reference_callback *callback,
		     void *context);

/* The word through which the code at `address` jumps at once, as a PLT stub does; or 0. */
u64 references_stub_slot(const struct binary *binary, u64 address);

/* Whether the call that returns to this address is through a pointer, other than a GOT slot. */
bool references_calls_pointer(const struct binary *binary, u64 return_address);
