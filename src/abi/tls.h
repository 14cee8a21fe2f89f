/* Where a thread-local variable is. */
#pragma once

#include "abi/types.h"

/* With a GOT pair, `offset` adds to the pair's; without, to the thread pointer. */
struct tls_variable {
	u64 got_pair;
	s64 offset;
};
