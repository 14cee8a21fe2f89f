/* How to locate a thread-local variable, for each ELF TLS access model. */
#pragma once

#include "abi/types.h"

enum tls_model {
	TLS_FIXED, /* local-exec: thread pointer + `offset` */
	TLS_GOT_OFFSET, /* initial-exec: the offset from the thread pointer is at `got` */
	TLS_GOT_PAIR, /* dynamic: a tls_index (module, offset) is at `got`; add `offset` */
};

struct tls_variable {
	u64 got; /* the GOT entry's address, to which the load bias is added */
	s32 offset;
	u32 model;
};
