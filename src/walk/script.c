/* Picks the walker for a process's interpreter. */
#include "walk/port.h"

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
