/* Runs the walker of each of a process's runtimes, and holds what those walkers share. */
#include "walk/common.h"

u64 walk_mix_text(struct walk *walk, u64 hash, u64 offset, u64 size)
{
	if (!walk)
		return 0;
	for (u64 done = 0; done < WALK_OBJECT_BYTES && done < size; done += sizeof(u64)) {
		u64 word = walk_field(walk->text, offset + done);

		if (size - done < sizeof(u64))
			return walk_mix(hash, word << (8 * (sizeof(u64) - (size - done)) & 63));
		hash = walk_mix(hash, word);
	}
	return hash;
}

/* Calls the version of a function that belongs to `walk->runtime`. */
#define CALL_OWN(NAME, function)                                                                   \
	case RUNTIME_##NAME:                                                                       \
		return function(walk);
#define DEFINE_DISPATCH(function, CASE)                                                            \
	WALK_INLINE int function(struct walk *walk)                                                \
	{                                                                                          \
		switch (walk->runtime.id) {                                                        \
			RUNTIMES(CASE)                                                             \
		default:                                                                           \
			return 0;                                                                  \
		}                                                                                  \
	}

#define CALL_WALKER(NAME, name) CALL_OWN(NAME, walk_##name)
#define CALL_LOCK(NAME, name) CALL_OWN(NAME, walk_##name##_lock)
#define CALL_RECEIVER(NAME, name) CALL_OWN(NAME, walk_##name##_receiver)

DEFINE_DISPATCH(walk_frames, CALL_WALKER)
DEFINE_DISPATCH(find_lock, CALL_LOCK)
DEFINE_DISPATCH(find_receiver, CALL_RECEIVER)

/* Exchanges `runtime` with one of the others. A second call undoes that. */
WALK_FUNCTION int script_swap_runtime(struct walk *walk, u64 other)
{
	if (!walk || other >= OTHER_RUNTIMES)
		return 0;

	u64 *first = (u64 *)&walk->runtime, *second = (u64 *)&walk->other_runtimes[other];

	/* Word by word, since the BPF stack has no room for a copy; and not unrolled. */
	for (u64 at = 0; at < sizeof(walk->runtime) / sizeof(u64); at = walk_opaque(at + 1)) {
		u64 word;

		__builtin_memcpy(&word, first + at, sizeof(word));
		__builtin_memcpy(first + at, second + at, sizeof(word));
		__builtin_memcpy(second + at, &word, sizeof(word));
	}
	return 0;
}

/*
 * A script walker expects to start at sample_script_start() with no frames. So the frames of
 * earlier runtimes are counted as kernel words until it is done.
 */
WALK_INLINE void walk_more_frames(struct walk *walk)
{
	struct sample_record *sample = &walk->sample;
	u64 earlier = sample->script_count, earlier_end = sample->script_end;

	sample->kernel_count += earlier * SCRIPT_FRAME_WORDS;
	sample->script_count = 0;
	sample->script_end = WALK_ABSENT;
	walk->window.size = 0;
	walk_frames(walk);
	sample->kernel_count -= earlier * SCRIPT_FRAME_WORDS;
	sample->script_count += earlier;
	if (sample->script_count > SCRIPT_FRAMES_MAX) {
		sample->script_count = SCRIPT_FRAMES_MAX;
		sample->script_end = WALK_TOO_DEEP;
	}
	if (sample->script_end < earlier_end)
		sample->script_end = earlier_end;
}

int walk_script(struct walk *walk)
{
	if (!walk)
		return 0;
	walk->window.size = 0;
	walk->sample.runtime = walk->runtime.id;
	walk_frames(walk);
	for (u64 other = 0; walk_has_other_runtime(walk, other); other++) {
		script_swap_runtime(walk, other);
		walk_more_frames(walk);
		script_swap_runtime(walk, other);
	}
	return 0;
}

int walk_lock(struct walk *walk)
{
	if (!walk)
		return LOCK_NONE;

	int lock = find_lock(walk);

	for (u64 other = 0; walk_has_other_runtime(walk, other); other++) {
		u64 held_lock = walk->sample.held_lock;

		walk->sample.held_lock = 0;
		script_swap_runtime(walk, other);

		int other_lock = find_lock(walk);

		script_swap_runtime(walk, other);
		if (other_lock > lock)
			lock = other_lock;
		else
			walk->sample.held_lock = held_lock;
	}
	return lock;
}

int walk_receiver(struct walk *walk)
{
	if (!walk)
		return 0;
	walk->receiver = (struct span){ 0 };
	if (!walk->sample.script_count)
		return 0;

	const struct script_frame *first =
		walk_sample_word(walk, sample_script_start(&walk->sample));
	const struct script_frame *last =
		walk_sample_word(walk, sample_native_start(&walk->sample) - SCRIPT_FRAME_WORDS);

	/* Which runtime's frame is innermost is known only once user space has interleaved them. */
	if (first->runtime != last->runtime)
		return 0;
	if (first->runtime == walk->runtime.id)
		return find_receiver(walk);
	for (u64 other = 0; walk_has_other_runtime(walk, other); other++) {
		script_swap_runtime(walk, other);
		if (first->runtime == walk->runtime.id)
			find_receiver(walk);
		script_swap_runtime(walk, other);
	}
	return 0;
}
