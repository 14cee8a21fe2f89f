/* Finds the function that a thread was started with, for the timeline. */
#pragma once

#include "abi/threads.h"
#include "symbolize/symbolizer.h"

struct thread_entry {
	const char *name; /* the recording's; NULL if unknown */
	bool is_final; /* it is not just the interpreter's own start routine */
};

/* From the part of its pthread descriptor that a thread_record holds. */
struct thread_entry thread_entry_from_descriptor(struct symbolizer *symbolizer,
						 const struct recording *recording,
						 const struct image *image, const u64 *window);

/* From any stack of the thread that was walked to its root. */
struct thread_entry thread_entry_from_stack(const struct recording *recording, uint32_t stack);
