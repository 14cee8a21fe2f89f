#include "recording/frame/select.h"

#include "recording/frame/plain_name.h"

#define DISPATCHER_FRAMES_MAX 3

/* One thread's frames, outermost first. */
struct run {
	const GPtrArray *table;
	const uint32_t *ids;
	guint count;
};

static const struct frame *frame_at(const struct run *run, guint index)
{
	return run->table->pdata[run->ids[index]];
}

/* How well a frame says where a stack without own code is; 0 for not at all. */
static int hint_rank(const struct frame *frame)
{
	if (frame_is_script(frame))
		return frame->origin == ORIGIN_BUILTIN ? 4 : 5;
	if (frame->kind == FRAME_NATIVE)
		return frame->origin == ORIGIN_INTERPRETER || frame->origin == ORIGIN_SYSTEM ? 2
											     : 3;
	return frame->kind == FRAME_KERNEL;
}

/* The frame that stands in for own code; `run->count` if there is own code, or nothing. */
static guint find_hint(const struct run *run)
{
	guint hint = run->count;
	int best = 1;

	for (guint index = 0; index < run->count; index++) {
		const struct frame *frame = frame_at(run, index);

		if (frame->is_own)
			return run->count;
		if (hint_rank(frame) >= best) {
			best = hint_rank(frame);
			hint = index;
		}
	}
	return hint;
}

/*
 * A library's function may be called through a native dispatcher, which Cython's modules even
 * share. Returns the function that the native frame at `first` leads to in that way, or else
 * `first`.
 */
static guint skip_dispatcher(const struct run *run, guint first)
{
	const struct frame *outer = frame_at(run, first);

	for (guint index = first, skipped = 0;
	     index < run->count && skipped <= DISPATCHER_FRAMES_MAX; index++) {
		const struct frame *frame = frame_at(run, index);

		if (frame->origin == ORIGIN_INTERPRETER)
			continue;
		if (frame->origin != ORIGIN_LIBRARY || frame->is_own)
			break;
		if (frame->builtin_name || frame_is_script(frame))
			return index;
		if (frame->module != outer->module)
			break;
		skipped++;
	}
	return first;
}

/* The frame by which the one at `caller` leaves own code; `run->count` if it does not. */
static guint find_exit(const struct run *run, guint caller)
{
	bool from_script = frame_is_script(frame_at(run, caller));
	guint system = run->count, wrapper = run->count;

	for (guint index = caller + 1; index < run->count; index++) {
		const struct frame *frame = frame_at(run, index);

		if (frame->is_own || frame->kind == FRAME_MARKER)
			break;
		if (frame->kind == FRAME_KERNEL)
			return wrapper < run->count ? wrapper : MIN(system, index);
		if (frame->role == FRAME_WRAPS)
			wrapper = MIN(wrapper, index);
		else if (frame->origin == ORIGIN_SYSTEM && from_script)
			system = MIN(system, index);
		else if (frame_is_script(frame))
			return index;
		else if (frame->origin != ORIGIN_INTERPRETER)
			return skip_dispatcher(run, index) > index ? skip_dispatcher(run, index)
								   : MIN(wrapper, index);
	}
	return wrapper;
}

/* Whether two frames read as one call: parts of one function, or nameless code of one file. */
static bool is_same_call(const struct frame *outer, const struct frame *inner)
{
	return outer->kind == FRAME_NATIVE && inner->kind == FRAME_NATIVE &&
	       outer->plain_name == inner->plain_name &&
	       (outer->name != inner->name || plain_name_is_missing(inner));
}

static bool has_script(const struct run *run)
{
	for (guint index = 0; index < run->count; index++)
		if (frame_is_script(frame_at(run, index)))
			return true;
	return false;
}

/* Writes the frames that are kept to `to`, which may be `run->ids` or lie before it. */
static guint select_run(const struct run *run, uint32_t *to)
{
	guint hint = find_hint(run), exit = run->count, kept = 0;
	/* Script frames are whole even where the native walk was cut. */
	uint32_t irrelevant = has_script(run) ? FRAME_CUTS_NATIVE : 0;

	for (guint index = 0; index < run->count; index++) {
		const struct frame *frame = frame_at(run, index);

		if (frame->is_own || index == hint)
			exit = find_exit(run, index);
		else if (frame->kind == FRAME_MARKER ? frame->flags & irrelevant : index != exit)
			continue;
		if (kept && is_same_call(run->table->pdata[to[kept - 1]], frame))
			kept--;
		to[kept++] = run->ids[index];
	}
	return kept;
}

void select_own_frames(const GPtrArray *table, GArray *frames)
{
	uint32_t *ids = (uint32_t *)(void *)frames->data;
	guint kept = 0;

	for (guint first = 0, end; first < frames->len; first = end) {
		for (end = first + 1;
		     end < frames->len &&
		     !(((struct frame *)table->pdata[ids[end]])->flags & FRAME_WAKER);)
			end++;
		kept += select_run(&(struct run){ table, ids + first, end - first }, ids + kept);
	}
	g_array_set_size(frames, kept);
}
