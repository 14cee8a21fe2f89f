/* Decides which native frame runs each script frame. */
#pragma once

#include "elf/table_names/table_names.h"
#include "runtime/runtime.h"

/* A native frame, once it has been symbolized. */
struct named_native {
	u64 function; /* where it starts */
	u32 frame; /* in the recording */
	enum runtime_role role;
	enum runtime_id runtime; /* whose role that is */
	enum call_kind call; /* how it calls the next frame, if it has one */
	const struct name_set *candidates; /* see struct table_name */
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

struct placed_script {
	u16 frame; /* its index in `scripts` */
	/* The native frame that runs or calls it; `native_count` if the walk ended before that. */
	u16 native_index;
};

/*
 * Places the frames of one runtime, or of several that follow one another in `scripts`. The result
 * is innermost first, so its native indexes never decrease.
 */
void interleave(const struct interleave_input *input, struct placed_script *placed);
