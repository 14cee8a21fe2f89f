#include "mode/thread_entry.h"

#include "runtime/runtime.h"

struct thread_entry thread_entry_from_descriptor(struct symbolizer *symbolizer,
						 const struct recording *recording,
						 const struct image *image, const u64 *window)
{
	u64 word = THREAD_WINDOW_WORDS;

	for (guint index = 0; index < image->space.regions->len; index++) {
		const struct code_file *file =
			g_array_index(image->space.regions, struct region, index).file;

		if (file && file->start_routine)
			word = ((u64)file->start_routine - THREAD_WINDOW_OFFSET) / sizeof(u64);
	}

	const struct region *region =
		word < THREAD_WINDOW_WORDS
			? address_space_find(&image->space, window[word], ~0ULL >> 1)
			: NULL;

	if (!region || !region->file)
		return (struct thread_entry){ 0 };

	struct named_native named =
		symbolizer_native(symbolizer, image, region,
				  &(struct native_frame){ .address = window[word] }, CALL_DIRECT);
	const struct frame *frame = recording_frame(recording, named.frame);

	return (struct thread_entry){ frame->name, !(frame->flags & FRAME_INTERPRETER) };
}

struct thread_entry thread_entry_from_stack(const struct recording *recording, uint32_t stack)
{
	g_autoptr(GPtrArray) scripts = g_ptr_array_new();
	/* The outermost three: clone, start_thread and the start routine. */
	const struct frame *roots[3] = { 0 };

	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller) {
		const struct frame *frame =
			recording_frame(recording, recording_stack(recording, stack)->frame);

		/* A cut stack may hide anything, and a garbage collection may run a finaliser. */
		if (frame->flags & (FRAME_CUTS_NATIVE | FRAME_CUTS_SCRIPT))
			return (struct thread_entry){ 0 };
		if (frame->kind == FRAME_MARKER)
			g_ptr_array_set_size(scripts, 0);
		if (frame_is_script(frame))
			g_ptr_array_insert(scripts, 0, (void *)frame);
		roots[2] = roots[1];
		roots[1] = roots[0];
		roots[0] = frame;
	}
	/* Skip a fiber's stack: it starts in the interpreter, with the fiber's own block. */
	if (!scripts->len || !roots[2] || (roots[0]->flags | roots[1]->flags) & FRAME_INTERPRETER)
		return (struct thread_entry){ 0 };

	const struct frame *const *frames = (const void *)scripts->pdata;
	const struct runtime_type *type = runtime_type_of_frame(frames[0]);
	const char *name = type && type->thread_entry ? type->thread_entry(frames, scripts->len)
						      : frames[0]->name;

	/* A later stack may have the name that this one lacks. */
	if (!g_strcmp0(name, FRAME_NAME_UNKNOWN))
		return (struct thread_entry){ 0 };
	return (struct thread_entry){ name, name };
}
