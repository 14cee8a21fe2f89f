/* capget() and capset() for the calling thread. Linux keeps capability sets per thread. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPABILITY_BIT(number) (1ULL << (number))

struct capabilities {
	uint64_t effective, permitted, inheritable;
};

/* Both return false, with errno set, on failure. */
bool capabilities_get(struct capabilities *sets);
bool capabilities_set(const struct capabilities *sets);

/* Sets the effective set to the permitted capabilities in `mask`. Fails like the two above. */
bool capabilities_use(uint64_t mask);
