/* Decides which native frame runs each script frame. */
#pragma once

#include "abi/sample.h"

struct interleave_input {
	/* Both innermost first. */
	const struct script_frame *scripts;
	size_t script_count;
	const struct native_frame *natives;
	const bool *is_loop; /* for each native frame: whether it is the evaluation loop */
	size_t native_count;
	bool whole; /* both walks reached their roots */
};

/*
 * Sets, for each script frame, the index of the native frame that runs it, or `native_count` if
 * that frame is beyond the end of the native walk. The indexes never decrease.
 */
void interleave(const struct interleave_input *input, u16 *hosts);
