/* The instruction on which transect attaches the uprobe for heap events. */
#pragma once

#include "abi/types.h"

/*
 * Keeps a function's five arguments live at a NOP. The kernel emulates a NOP, so a uprobe there
 * costs half as much as one on an instruction that must be single-stepped.
 */
static inline __attribute__((always_inline)) void probe_site(u64 first, u64 second, u64 third,
							     u64 fourth, u64 fifth)
{
	__asm__ volatile("nop" ::"r"(first), "r"(second), "r"(third), "r"(fourth), "r"(fifth)
			 : "memory");
}
