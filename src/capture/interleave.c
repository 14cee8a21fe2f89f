#include "capture/interleave.h"

static size_t next_loop(const struct interleave_input *input, size_t from)
{
	while (from < input->native_count && !input->is_loop[from])
		from++;
	return from < input->native_count ? from : input->native_count;
}

/* The frame whose part of the stack holds `marker`. */
static size_t frame_around(const struct interleave_input *input, size_t from, u64 marker)
{
	for (; from < input->native_count; from++) {
		const struct native_frame *frame = &input->natives[from];
		bool is_last = from + 1 == input->native_count;

		/* A signal frame's caller may be on another stack, with anything in between. */
		if (!frame->signal && frame->sp <= marker &&
		    (is_last ? input->is_loop[from] : marker < frame[1].sp))
			return from;
	}
	return input->native_count;
}

/*
 * Without markers, runs and loops pair off. One loop too many means that the innermost is in its
 * prologue or epilogue, where it has no frame.
 */
static bool innermost_loop_is_idle(const struct interleave_input *input)
{
	size_t loops = 0, runs = 0;

	for (size_t index = 0; index < input->native_count; index++)
		loops += input->is_loop[index];
	for (size_t index = 0; index < input->script_count; index++) {
		if (input->scripts[index].marker)
			return false;
		runs += input->scripts[index].flags & SCRIPT_ENTRY;
	}
	return input->whole && loops == runs + 1;
}

void interleave(const struct interleave_input *input, u16 *hosts)
{
	size_t from = innermost_loop_is_idle(input) ? next_loop(input, 0) + 1 : 0;
	size_t first = 0;

	for (size_t last = 0; last < input->script_count; last++) {
		const struct script_frame *frame = &input->scripts[last];

		if (!(frame->flags & SCRIPT_ENTRY) && last + 1 < input->script_count)
			continue;

		size_t host = frame->marker ? frame_around(input, from, frame->marker)
					    : next_loop(input, from);

		for (; first <= last; first++)
			hosts[first] = host;
		/* A frame-pointer walk can skip frames, and leave several runs in one. */
		from = host + (host < input->native_count && input->is_loop[host]);
	}
}
