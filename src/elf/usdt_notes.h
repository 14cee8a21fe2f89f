/* The static (USDT) probes of a file, from its notes. */
#pragma once

#include "elf/binary.h"

/* One place in the code. The strings live as long as the binary. */
struct static_probe {
	const char *provider, *name;
	const char *arguments; /* "8@%rdi -4@16(%rsp)" */
	u64 address;
	u64 semaphore; /* 0 if it has none */
};

/* A new array of struct static_probe, in the file's order. */
GArray *static_probes_list(const struct binary *binary);

/* `name` may be NULL for any. */
bool static_probes_have(const GArray *probes, const char *provider, const char *name);
