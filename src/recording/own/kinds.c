#include "recording/own/kinds.h"

#include "recording/view.h"

static bool is_collector(const struct frame *frame)
{
	return frame->kind == FRAME_MARKER && g_str_equal(frame->name, FRAME_NAME_GC);
}

static struct stack_kind classify(const struct recording *recording, uint32_t stack, bool user_only)
{
	struct stack_kind found = { KIND_UNKNOWN };
	const struct frame *system = NULL;
	bool has_builtin = false, has_interpreter = false;

	/* From the innermost frame to the first script frame, since [gc] lies right under that. */
	for (stack = view_own_stack(recording, stack); stack != STACK_EMPTY;
	     stack = recording_stack(recording, stack)->caller) {
		for (uint32_t id = recording_stack(recording, stack)->frame + 1; id--;
		     id = recording_frame(recording, id)->inlined_in) {
			const struct frame *frame = recording_frame(recording, id);

			if (frame->kind == FRAME_KERNEL && !user_only)
				return (struct stack_kind){ KIND_KERNEL };
			if (is_collector(frame) && !user_only)
				return (struct stack_kind){ KIND_COLLECTOR };
			if (frame->role == FRAME_OTHER_PROGRAM && !frame->is_own &&
			    found.kind != KIND_OWN)
				return (struct stack_kind){ KIND_PROGRAM, frame };
			if (found.kind != KIND_UNKNOWN || frame->is_hidden) {
				/* Only [gc] can still change it. */
			} else if (frame->is_own && system && !frame_is_script(frame)) {
				found = (struct stack_kind){ KIND_LIBRARY, system };
			} else if (frame->is_own) {
				found.kind = has_builtin ? KIND_BUILTIN : KIND_OWN;
			} else if (frame->origin == ORIGIN_LIBRARY ||
				   frame->origin == ORIGIN_USER) {
				found = (struct stack_kind){ KIND_LIBRARY, frame };
			} else {
				system = frame->origin == ORIGIN_SYSTEM ? frame : system;
				has_builtin |= frame->origin == ORIGIN_BUILTIN;
				has_interpreter |= frame->origin == ORIGIN_INTERPRETER;
			}
			if (found.kind != KIND_UNKNOWN && frame_is_script(frame))
				return found;
		}
	}
	if (found.kind == KIND_UNKNOWN && (has_builtin || has_interpreter))
		found.kind = KIND_INTERPRETER;
	else if (found.kind == KIND_UNKNOWN && system && system->package)
		found = (struct stack_kind){ KIND_LIBRARY, system };
	return found;
}

struct stack_kind kinds_of_stack(const struct recording *recording, uint32_t stack)
{
	return classify(recording, stack, false);
}

struct stack_kind kinds_of_caller(const struct recording *recording, uint32_t stack)
{
	return classify(recording, stack, true);
}

const char *kinds_title(enum code_kind kind)
{
	static const char *const titles[CODE_KINDS] = {
		[KIND_OWN] = "own code",
		[KIND_BUILTIN] = "built-in functions",
		[KIND_LIBRARY] = "libraries",
		[KIND_PROGRAM] = "other programs",
		[KIND_INTERPRETER] = "interpreter, outside any script",
		[KIND_COLLECTOR] = "garbage collector",
		[KIND_KERNEL] = "kernel",
		[KIND_UNKNOWN] = "unknown",
	};

	return titles[kind];
}
