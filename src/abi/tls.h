/* Where a thread-local variable is. */
#pragma once

#include "abi/types.h"

enum tls_model {
	TLS_FIXED, /* `offset` adds to the thread pointer */
	TLS_GOT_OFFSET, /* the loader has left that offset at `got` */
	TLS_GOT_PAIR, /* a module and an offset in its block lie at `got`, and `offset` adds to that
		       */
};

struct tls_variable {
	u64 got; /* moves with the file's bias */
	s32 offset;
	u32 model;
};
