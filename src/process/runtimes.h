/*
 * Chooses a process's runtimes among the interpreters that it has mapped. All commands use this
 * rule.
 */
#pragma once

#include "runtime/runtime.h"

/* An interpreter, and where one process has it. */
struct loaded_runtime {
	const struct runtime *runtime; /* NULL in an unused slot */
	u64 bias;
	struct runtime_process process; /* for the walkers */
};

/*
 * `candidates` has the `runtime` and `bias` of each interpreter, in the order of their addresses.
 * `chosen` holds the previous choice, or zeros, and gets one runtime for each language. The first
 * is the primary one: the program's own, or else one that it links with, or else the previous
 * choice, or else the one at the lowest address.
 */
void runtimes_choose(const GArray *candidates, const struct loaded_binary *program,
		     struct loaded_runtime chosen[RUNTIMES_PER_PROCESS]);

/* The one of that language, or NULL. */
const struct loaded_runtime *
runtimes_find(const struct loaded_runtime runtimes[RUNTIMES_PER_PROCESS], u64 id);

/* Copies what the walkers need to where struct process_layout and struct walk have it. */
void runtimes_export(const struct loaded_runtime runtimes[RUNTIMES_PER_PROCESS],
		     struct runtime_process *primary,
		     struct runtime_process others[OTHER_RUNTIMES]);
