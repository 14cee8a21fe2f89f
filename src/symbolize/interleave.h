/* Decides which native frame runs each script frame. */
#pragma once

#include "runtime/runtime.h"

/* What the host knows of a native frame. */
struct named_native {
	u64 function; /* where it starts */
	u32 frame; /* in the recording */
	enum runtime_role role;
};

struct interleave_input {
	/* Both innermost first. */
	const struct script_frame *scripts;
	size_t script_count;
	const struct native_frame *natives;
	const struct named_native *named; /* for each native frame */
	size_t native_count;
	bool whole; /* both walks reached their roots */
};

/*
 * Sets, for each script frame, the index of the native frame that runs or calls it, or
 * `native_count` if that frame is beyond the end of the native walk. The indexes never decrease.
 */
void interleave(const struct interleave_input *input, u16 *hosts);
