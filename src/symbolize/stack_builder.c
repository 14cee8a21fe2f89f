#include "symbolize/stack_builder.h"

#include "abi/platform.h"

#define MISSED_USER "[Missed User Stack]"
#define MISSED_KERNEL "[Missed Kernel Stack]"
#define PATH_KEPT 512
/* Between an evaluation loop and the built-in that it calls. */
#define CALL_HELPERS_MAX 5
#define LOCK_SPREAD 0x9e3779b97f4a7c15ULL

struct stack_builder {
	struct recording *recording;
	struct symbolizer *symbolizer;
	struct stack_builder_options options;
	uint32_t last_path[PATH_KEPT]; /* the stacks on the way to the last sample's, by depth */

	/* Of the sample that is being built. */
	size_t depth;
	struct resolved_stack result;
	struct interleave_input input;
	const struct region *regions[NATIVE_FRAMES_MAX];
	struct named_native named[NATIVE_FRAMES_MAX];
	size_t natives_left;
	struct placed_script placed[SCRIPT_FRAMES_MAX];
};

struct stack_builder *stack_builder_new(struct recording *recording, struct symbolizer *symbolizer,
					const struct stack_builder_options *options)
{
	struct stack_builder *builder = g_new0(struct stack_builder, 1);

	builder->recording = recording;
	builder->symbolizer = symbolizer;
	builder->options = *options;
	return builder;
}

void stack_builder_free(struct stack_builder *builder)
{
	g_free(builder);
}

static void push(struct stack_builder *builder, uint32_t frame)
{
	if (frame == FRAME_HIDDEN)
		return;

	/* Most of a stack is the same as the last one's, and that spares a search. */
	const GArray *stacks = builder->recording->stacks;
	uint32_t *id = &builder->last_path[builder->depth++ % PATH_KEPT];
	const struct stack *last =
		*id && *id < stacks->len ? &g_array_index(stacks, struct stack, *id) : NULL;

	if (!last || last->caller != builder->result.stack || last->frame != frame)
		*id = recording_add_stack(builder->recording, builder->result.stack, frame);
	builder->result.stack = *id;
}

/* A sample is counted under one loss: the worst, which comes first in the enum. */
static void note_loss(struct stack_builder *builder, enum capture_loss loss)
{
	if (builder->result.loss == LOSS_NONE || loss < builder->result.loss)
		builder->result.loss = loss;
}

static void push_cut(struct stack_builder *builder, uint32_t flags, enum capture_loss loss)
{
	push(builder,
	     symbolizer_marker(builder->symbolizer, FRAME_NAME_TRUNCATED, FRAME_MARKER, flags));
	note_loss(builder, loss);
}

static void push_missed(struct stack_builder *builder, bool user, enum capture_loss loss)
{
	push(builder, symbolizer_marker(builder->symbolizer, user ? MISSED_USER : MISSED_KERNEL,
					user ? FRAME_MARKER : FRAME_KERNEL, 0));
	note_loss(builder, loss);
}

static enum capture_loss native_loss(enum walk_end end)
{
	switch (end) {
	case WALK_DEFERRED:
		return PARTIAL_NOT_MAPPED;
	case WALK_TOO_DEEP:
		return PARTIAL_TOO_DEEP;
	case WALK_NO_ROW:
		return PARTIAL_NO_ROW;
	case WALK_UNREADABLE:
		return PARTIAL_UNREADABLE;
	case WALK_INCONSISTENT:
		return PARTIAL_BAD_ROW;
	default:
		return LOSS_NONE;
	}
}

/* Fills `named`. Returns what is wrong with the native stack. */
static enum capture_loss name_natives(struct stack_builder *builder, const struct image *image,
				      const struct sample_record *sample)
{
	struct interleave_input *input = &builder->input;
	enum capture_loss loss = native_loss(sample->native_end);
	enum call_kind call = CALL_DIRECT;

	for (size_t index = 0; index < input->native_count; index++) {
		const struct region *region = address_space_find(
			&image->space, input->natives[index].address, sample->header.time_ns);

		builder->regions[index] = region;
		/*
		 * The kernel unwound this frame by the unwind rows of the code that was there
		 * before.
		 */
		if (region && sample->table && sample->table < region->first_table) {
			input->native_count = index + 1;
			loss = PARTIAL_REMAPPED;
		}
	}
	/* A built-in's name depends on how it was called, so callers come first. */
	for (size_t index = input->native_count; index--;) {
		builder->named[index] =
			symbolizer_native(builder->symbolizer, image, builder->regions[index],
					  &input->natives[index], call);
		call = builder->named[index].call;
	}
	return loss;
}

static void push_marker(struct stack_builder *builder, const char *name)
{
	push(builder, symbolizer_marker(builder->symbolizer, name, FRAME_MARKER, 0));
}

/* Pushes the native frames down to index `last`. [gc] goes right under its script frame. */
static void push_natives(struct stack_builder *builder, size_t last)
{
	bool after_script = builder->natives_left < builder->input.native_count;
	size_t collector = builder->natives_left;

	while (collector > last && builder->named[collector - 1].role != ROLE_COLLECTOR)
		collector--;
	if (collector > last && after_script)
		collector = builder->natives_left;
	for (; builder->natives_left > last; builder->natives_left--) {
		if (builder->natives_left == collector)
			push_marker(builder, FRAME_NAME_GC);
		push(builder, builder->named[builder->natives_left - 1].frame);
	}
}

static void push_script(struct stack_builder *builder, struct process *process,
			const struct sample_record *sample, const struct script_frame *frame)
{
	const struct script_code *code = code_cache_find(process->codes, frame->code);

	if (frame->flags & SCRIPT_COLLECTOR) {
		push_marker(builder, FRAME_NAME_GC);
		return;
	}
	if (!code) {
		note_loss(builder, PARTIAL_SCRIPT_NAME);
		builder->options.on_missing_code(builder->options.context, frame->code,
						 sample->key.stack);
	}
	push(builder, symbolizer_script(builder->symbolizer, process, code, frame));
}

/* The index of the built-in that the loop at `loop` calls, if it has candidates; or else `loop`. */
static size_t find_shared_builtin(const struct stack_builder *builder, size_t loop, size_t last)
{
	for (size_t index = loop; index-- > last && loop - index <= CALL_HELPERS_MAX + 1;) {
		const struct named_native *named = &builder->named[index];
		const struct frame *frame = recording_frame(builder->recording, named->frame);

		if (named->candidates)
			return index;
		if (frame->builtin_name || !(frame->flags & FRAME_INTERPRETER) ||
		    named->role == ROLE_COLLECTOR)
			break;
	}
	return loop;
}

/* Where built-ins share their code, the call in the script frame `placed[index]` may tell which. */
static void choose_builtin(struct stack_builder *builder, struct process *process,
			   const struct image *image, size_t index)
{
	const struct interleave_input *input = &builder->input;
	size_t loop = builder->placed[index].native_index;
	size_t last = index ? builder->placed[index - 1].native_index : 0;

	if (loop == last || loop == input->native_count)
		return;

	size_t shared = find_shared_builtin(builder, loop, last);

	if (shared == loop)
		return;

	struct named_native *named = &builder->named[shared];
	const struct script_callee *callee = symbolizer_callee(
		builder->symbolizer, process, image, &input->scripts[builder->placed[index].frame]);
	int choice =
		callee ? name_set_find(named->candidates, callee->name, callee->is_member) : -1;

	if (choice >= 0)
		named->frame =
			symbolizer_candidate(builder->symbolizer, image, builder->regions[shared],
					     &input->natives[shared], choice);
}

static enum capture_loss script_loss(const struct interleave_input *input, enum walk_end end)
{
	if (end == WALK_TOO_DEEP)
		return PARTIAL_TOO_DEEP;
	if (end != WALK_ABSENT)
		return end == WALK_WHOLE ? LOSS_NONE : PARTIAL_SCRIPT_CHANGING;
	for (size_t index = 0; index < input->native_count; index++)
		if (input->named[index].role == ROLE_LOOP_ENTRY)
			return PARTIAL_SCRIPT_EARLY;
	return LOSS_NONE;
}

static void push_user(struct stack_builder *builder, struct process *process,
		      const struct image *image, const struct sample_record *sample)
{
	struct interleave_input *input = &builder->input;

	*input = (struct interleave_input){
		.scripts = (const void *)&sample->words[sample_script_start(sample)],
		.script_count = sample->script_count,
		.natives = (const void *)&sample->words[sample_native_start(sample)],
		.native_count = sample->native_count,
		.named = builder->named,
	};

	enum capture_loss native = name_natives(builder, image, sample);
	enum capture_loss script = script_loss(input, sample->script_end);

	builder->natives_left = input->native_count;
	input->whole = !native && !script;
	interleave(input, builder->placed);
	if (native && !input->native_count && !input->script_count)
		push_missed(builder, true, MISSED_USER_STACK);
	else if (native)
		push_cut(builder, FRAME_CUTS_NATIVE, native);
	if (script && !input->script_count)
		push_cut(builder, FRAME_CUTS_SCRIPT, script);
	for (size_t index = input->script_count; index--;) {
		if (builder->placed[index].native_index < builder->natives_left)
			push_natives(builder, builder->placed[index].native_index);
		if (script && index + 1 == input->script_count)
			push_cut(builder, FRAME_CUTS_SCRIPT, script);
		push_script(builder, process, sample,
			    &input->scripts[builder->placed[index].frame]);
		choose_builtin(builder, process, image, index);
	}
	if (sample->lock == LOCK_AWAITED && input->script_count)
		push_marker(builder, FRAME_NAME_GIL);
	push_natives(builder, 0);
	if (sample->lock == LOCK_AWAITED && !input->script_count)
		push_marker(builder, FRAME_NAME_GIL);
}

static bool kernel_frame_is(struct stack_builder *builder, const struct sample_record *sample,
			    size_t index, const char *const *prefixes)
{
	if (!symbolizer_has_kernel(builder->symbolizer))
		return false;

	const char *name =
		recording_frame(builder->recording,
				symbolizer_kernel(builder->symbolizer, sample->words, index))
			->name;

	for (; *prefixes; prefixes++)
		if (g_str_has_prefix(name, *prefixes))
			return true;
	return false;
}

/* At a tracepoint, the innermost frames are our own program and what called it. */
static size_t count_own_frames(struct stack_builder *builder, const struct sample_record *sample)
{
	static const char *const own[] = { "bpf_prog_",	   "bpf_trace_run", "__bpf_trace_",
					   "__traceiter_", "bpf_get_stack", NULL };
	size_t count = 0;

	while (count < sample->kernel_count && builder->options.has_bpf_frames &&
	       kernel_frame_is(builder, sample, count, own))
		count++;
	return count;
}

/*
 * A waker's stack may be that of an interrupt handler, which has nothing to do with the task that
 * it interrupted. Returns how many of the innermost frames are the handler's, or 0.
 */
static size_t count_interrupt_frames(struct stack_builder *builder,
				     const struct sample_record *sample)
{
	static const char *const entries[] = { PLATFORM_KERNEL_INTERRUPT_PREFIXES, NULL };

	for (size_t index = 0; sample->purpose == PURPOSE_WAKER && index < sample->kernel_count;
	     index++)
		if (kernel_frame_is(builder, sample, index, entries))
			return index + 1;
	return 0;
}

struct resolved_stack stack_builder_build(struct stack_builder *builder, struct process *process,
					  const struct sample_record *sample)
{
	const struct image *image = process_image_at(process, sample->header.time_ns);
	size_t own = count_own_frames(builder, sample),
	       interrupt = count_interrupt_frames(builder, sample);

	builder->result = (struct resolved_stack){
		.lock = sample->lock,
		.is_interrupt = interrupt > 0,
		.lock_id = sample->held_lock * LOCK_SPREAD >> (64 - LOCK_ID_BITS),
	};
	builder->depth = 0;
	symbolizer_begin_sample(builder->symbolizer, sample);
	if (sample->kernel_end == WALK_TOO_DEEP && !interrupt)
		push_cut(builder, FRAME_CUTS_NATIVE, PARTIAL_TOO_DEEP);
	if (!interrupt)
		push_user(builder, process, image, sample);
	if (!builder->options.kernel_stacks)
		return builder->result;
	if (sample->kernel_end == WALK_UNREADABLE)
		push_missed(builder, false, MISSED_KERNEL_STACK);
	for (size_t index = interrupt ?: sample->kernel_count; index-- > own;)
		push(builder, symbolizer_kernel(builder->symbolizer, sample->words, index));
	return builder->result;
}

struct resolved_stack stack_builder_missed(struct stack_builder *builder, enum capture_loss loss)
{
	builder->result = (struct resolved_stack){ STACK_EMPTY, LOSS_NONE };
	push_missed(builder, builder->options.user_stacks, loss);
	return builder->result;
}

struct resolved_stack stack_builder_in_kernel(struct stack_builder *builder)
{
	builder->result = (struct resolved_stack){ STACK_EMPTY, PARTIAL_IN_KERNEL };
	push(builder, symbolizer_marker(builder->symbolizer, "[kernel]", FRAME_KERNEL, 0));
	return builder->result;
}
