/* Decides which native frame runs each script frame. */
#pragma once

#include "runtime/runtime.h"

/* A native frame, once it has been symbolized. */
struct named_native {
	u64 function; /* where it starts */
	u32 frame; /* in the recording */
	enum runtime_role role;
	enum runtime_id runtime; /* whose role that is */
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
 * For one runtime's frames. Sets, for each, the index of the native frame that runs or calls it, or
 * `native_count` if that frame is beyond the end of the native walk. The indexes never decrease.
 */
void interleave(const struct interleave_input *input, u16 *native_indexes);

struct placed_script {
	u16 frame; /* its index in `scripts` */
	u16 native_index; /* as interleave() sets it */
};

/* The same for the frames of several runtimes, one after another. The result is innermost first. */
void interleave_runtimes(const struct interleave_input *input, struct placed_script *placed);
