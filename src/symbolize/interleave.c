#include "symbolize/interleave.h"

/* Another runtime's evaluation loop is native code like any other. */
static bool has_role(const struct interleave_input *input, size_t index, enum runtime_role role)
{
	return input->named[index].role == role &&
	       input->named[index].runtime == input->scripts[0].runtime;
}

static bool is_entry(const struct interleave_input *input, size_t index)
{
	return index < input->native_count && has_role(input, index, ROLE_LOOP_ENTRY);
}

static size_t next_entry(const struct interleave_input *input, size_t from)
{
	while (from < input->native_count && !is_entry(input, from))
		from++;
	return MIN(from, input->native_count);
}

/* The frame whose part of the stack holds `marker`. */
static size_t frame_around(const struct interleave_input *input, size_t from, u64 marker)
{
	for (; from < input->native_count; from++) {
		const struct native_frame *frame = &input->natives[from];
		bool is_last = from + 1 == input->native_count;

		/* A signal frame's caller may be on another stack, with anything in between. */
		if (!frame->signal && frame->sp <= marker &&
		    (is_last ? is_entry(input, from) : marker < frame[1].sp))
			return from;
	}
	return input->native_count;
}

/*
 * A run is the script frames that one call of the evaluation loop executes. Without markers, runs
 * and calls of the loop are paired in order. Returns 1 if the innermost loop has no frame, being in
 * its prologue or epilogue; -1 if the innermost run has been pushed and has no loop yet; or else 0.
 */
static int spare_loops(const struct interleave_input *input)
{
	int spare = 0;

	for (size_t index = 0; index < input->native_count; index++)
		spare += is_entry(input, index);
	for (size_t index = 0; index < input->script_count; index++) {
		if (!(input->scripts[index].flags & SCRIPT_ENTRY))
			continue;
		if (input->scripts[index].marker)
			return 0;
		spare--;
	}
	return input->whole && abs(spare) == 1 ? spare : 0;
}

/* Places the frames that a loop runs. Those in C get the place of the run that they are in. */
static void place_runs(const struct interleave_input *input, u16 *native_indexes)
{
	int spare = spare_loops(input);
	size_t from = spare > 0 ? next_entry(input, 0) + 1 : 0;
	size_t first = 0;

	for (size_t last = 0; last < input->script_count; last++) {
		const struct script_frame *frame = &input->scripts[last];
		bool ends_run = frame->flags & SCRIPT_ENTRY;

		if (!ends_run && last + 1 < input->script_count)
			continue;

		size_t entry = ends_run && frame->marker ? frame_around(input, from, frame->marker)
							 : next_entry(input, from);
		size_t native_index = entry;

		if (spare < 0 && !first)
			entry = native_index = 0;
		while (native_index > from && is_entry(input, entry) &&
		       has_role(input, native_index - 1, ROLE_LOOP))
			native_index--;
		for (; first <= last; first++)
			native_indexes[first] = native_index;
		/* A frame-pointer walk can skip frames, and leave several runs in one. */
		from = entry + is_entry(input, entry);
	}
}

/* A method in C goes just outside its own function, unless that has left by a tail call. */
static void place_c_methods(const struct interleave_input *input, u16 *native_indexes)
{
	size_t outer = input->native_count, unclaimed = outer;

	for (size_t index = input->script_count; index--;) {
		const struct script_frame *frame = &input->scripts[index];
		size_t inner = index, at = unclaimed;

		if (!(frame->flags & SCRIPT_C_METHOD)) {
			unclaimed = outer = native_indexes[index];
			continue;
		}
		while (inner && input->scripts[inner - 1].flags & SCRIPT_C_METHOD)
			inner--;

		size_t limit = inner ? native_indexes[inner - 1] : 0;

		while (at > limit &&
		       (!frame->marker || input->named[at - 1].function != frame->marker))
			at--;
		if (at > limit) {
			outer = at;
			unclaimed = at - 1;
		}
		native_indexes[index] = outer;
	}
}

void interleave(const struct interleave_input *input, struct placed_script *placed)
{
	u16 native_indexes[SCRIPT_FRAMES_MAX];

	for (size_t first = 0, end; first < input->script_count; first = end) {
		struct interleave_input own = *input;

		for (end = first; end < input->script_count &&
				  input->scripts[end].runtime == input->scripts[first].runtime;)
			end++;
		own.scripts += first;
		own.script_count = end - first;
		place_runs(&own, native_indexes);
		place_c_methods(&own, native_indexes);
		/*
		 * Merges from the outermost frame. In a tie, the earlier runtime is taken to be the
		 * caller.
		 */
		for (size_t earlier = first, left = own.script_count; left;) {
			struct placed_script *next = &placed[earlier + left - 1];

			if (earlier &&
			    placed[earlier - 1].native_index >= native_indexes[left - 1]) {
				*next = placed[--earlier];
			} else {
				left--;
				*next = (struct placed_script){ first + left,
								native_indexes[left] };
			}
		}
	}
}
