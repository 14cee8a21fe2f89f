/* Picks the walker for a process's interpreter, and holds what those walkers share. */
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

int walk_script(struct walk *walk)
{
	if (!walk)
		return 0;
	walk->window.size = 0;
	walk->sample.runtime = walk->runtime.id;
	walk_frames(walk);
	return 0;
}

int walk_lock(struct walk *walk)
{
	return walk ? find_lock(walk) : LOCK_NONE;
}

int walk_receiver(struct walk *walk)
{
	if (!walk)
		return 0;
	walk->receiver = (struct span){ 0 };
	return walk->sample.script_count ? find_receiver(walk) : 0;
}
