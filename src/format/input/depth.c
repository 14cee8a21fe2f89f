#include "format/input/depth.h"

bool depth_refuse(GError **error)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
		    "it has a stack of over %d frames\nCut its stacks to their innermost frames.",
		    DEPTH_MAX_FRAMES);
	return false;
}

/* One pass is enough: a caller's id is below its callee's, and `inlined_in` has no cycles. */
bool depth_check(const struct recording *recording, GError **error)
{
	g_autofree uint32_t *depths = g_new0(uint32_t, recording->stacks->len);

	for (uint32_t id = STACK_EMPTY + 1; id < recording->stacks->len; id++) {
		const struct stack *stack = recording_stack(recording, id);

		depths[id] = depths[stack->caller];
		for (uint32_t frame = stack->frame + 1; frame;
		     frame = recording_frame(recording, frame - 1)->inlined_in)
			depths[id]++;
		if (depths[id] > DEPTH_MAX_FRAMES)
			return depth_refuse(error);
	}
	return true;
}
