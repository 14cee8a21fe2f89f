/* The instruction on which user space puts a uprobe. */
#pragma once

#include "abi/types.h"

/*
 * Keeps a function's five arguments alive, at an instruction that the kernel emulates. A probe on
 * that costs half as much as one on an instruction that must be single-stepped.
 */
static inline __attribute__((always_inline)) void probe_site(u64 first, u64 second, u64 third,
							     u64 fourth, u64 fifth)
{
	__asm__ volatile("nop" ::"r"(first), "r"(second), "r"(third), "r"(fourth), "r"(fifth)
			 : "memory");
}
