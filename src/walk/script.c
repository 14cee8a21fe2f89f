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

int walk_script(struct walk *walk)
{
	if (!walk)
		return 0;
	walk->window.size = 0;
	walk->sample.runtime = walk->runtime.id;
	if (walk->runtime.id == RUNTIME_PYTHON)
		walk_python(walk);
	else if (walk->runtime.id == RUNTIME_RUBY)
		walk_ruby(walk);
	return 0;
}

int walk_lock(struct walk *walk)
{
	if (walk && walk->runtime.id == RUNTIME_PYTHON)
		return walk_python_lock(walk);
	return walk && walk->runtime.id == RUNTIME_RUBY ? walk_ruby_lock(walk) : LOCK_NONE;
}
