/*
 * Hooks the calls that loaded files make through their GOTs. Each slot keeps its own binding: the
 * hook forwards to whatever the slot held, be that a library's private allocator, a certain version
 * of a symbol, another tool's hook, or the loader's code for lazy binding.
 *
 * A program may copy a slot, so a hook stays callable, with the same target, for ever.
 */
#pragma once

#include "shim/linking/trampolines.h"

struct redirection {
	const char *name; /* NULL ends a list */
	/* Does the hook's work around trampoline_forward(). */
	u64 (*on_call)(const struct trampoline_call *call);
	/* Optional, and faster: a function with the import's own signature, for one target only. */
	void *direct;
	void **direct_target; /* NULL until the first slot that `may_be_direct` allows */
};

#define REDIRECTIONS_MAX 16

struct redirection_set {
	const struct redirection *list; /* they are hooked in this order */
	bool (*may_be_direct)(const void *target);
	bool is_on; /* private */
};

struct redirect_counts {
	u32 hooked, failed;
};

/*
 * Hooks the file that has the address `inside`, or with NULL all but the shim. Call it again to
 * hook files that were loaded since. It takes the loader's locks.
 */
struct redirect_counts redirect_begin(struct redirection_set *set, const void *inside);

/*
 * Restores the slots of the files that the program started with. Any other file could be unloaded
 * meanwhile, so its hooks stay. This waits for no lock, and can be called from any hook.
 */
void redirect_end(struct redirection_set *set);
