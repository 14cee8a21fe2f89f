/* What a running target controls: its memory, its perf map and its trace segment. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	static void (*const parts[])(struct input *) = { fuzz_script_walk, fuzz_native_walk,
							 fuzz_perf_map, fuzz_shared_memory };
	struct input input = { bytes, size };

	parts[input_byte(&input) % G_N_ELEMENTS(parts)](&input);
	return 0;
}
