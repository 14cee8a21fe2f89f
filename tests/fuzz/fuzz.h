/* What the fuzzers share. The first byte of an input chooses among a fuzzer's parts. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "abi/types.h"
#include "recording/recording.h"

/* libFuzzer's entry point. */
int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);

struct input {
	const u8 *bytes;
	size_t size;
};

/* Moves the next `size` bytes to `to`. If there are fewer, pads with zeros and returns false. */
bool input_take(struct input *input, void *to, size_t size);
u8 input_byte(struct input *input);

/* Reads a string to its end, so that the sanitizers see it. It may be NULL. */
void fuzz_touch(const char *string);

/* How to render a recording. Any bytes will do. */
struct rendering {
	u8 format, table, frames, flags;
};

void fuzz_render(struct recording *recording, const struct rendering *how);

/* The parts of the fuzzer `process`. */
void fuzz_script_walk(struct input *input);
void fuzz_native_walk(struct input *input);
void fuzz_perf_map(struct input *input);
void fuzz_shared_memory(struct input *input);
