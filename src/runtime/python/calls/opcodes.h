/* The few opcodes that show what a frame calls. A test checks them against each version. */
#pragma once

#include "abi/types.h"

/*
 * Each includes its specialised forms, except those that show that the program bound the name
 * itself: a load of a module's own global, or of an attribute that is stored in an instance.
 */
enum python_opcode {
	OP_OTHER,
	OP_CALL,
	OP_STORE_ITEM,
	OP_DELETE_ITEM,
	OP_PUSH_NULL,
	OP_EXTENDED_ARG,
	/* The argument of these is an index in co_names. */
	OP_NAME,
	OP_METHOD, /* 3.11 */
	OP_PLAIN_ATTR, /* 3.11 */
	/* That of these is twice the index, plus a flag. */
	OP_GLOBAL,
	OP_ATTR, /* with the flag, it is OP_METHOD */
};

/* Always OP_OTHER before 3.11. */
enum python_opcode python_opcode_of(int minor, u8 opcode);
