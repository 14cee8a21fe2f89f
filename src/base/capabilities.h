/* The capability sets of the calling thread. Linux keeps them for each thread. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPABILITY_BIT(number) (1ULL << (number))

struct capabilities {
	uint64_t effective, permitted, inheritable;
};

/* Both return false, with errno, on failure. */
bool capabilities_get(struct capabilities *sets);
bool capabilities_set(const struct capabilities *sets);

/* Makes effective exactly those of the permitted capabilities that are in the mask. */
bool capabilities_use(uint64_t mask);
