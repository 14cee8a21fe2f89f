#include "base/priority.h"

#include <sys/resource.h>

#define RAISED_NICENESS (-20)

static int original_niceness = RAISED_NICENESS;

void priority_raise(void)
{
	int niceness = getpriority(PRIO_PROCESS, 0);

	if (niceness == RAISED_NICENESS)
		return;
	if (setpriority(PRIO_PROCESS, 0, RAISED_NICENESS) == 0)
		__atomic_store_n(&original_niceness, niceness, __ATOMIC_RELAXED);
}

bool priority_restore(void)
{
	int niceness = __atomic_load_n(&original_niceness, __ATOMIC_RELAXED);

	if (niceness == RAISED_NICENESS || getpriority(PRIO_PROCESS, 0) != RAISED_NICENESS)
		return false;
	return setpriority(PRIO_PROCESS, 0, niceness) == 0;
}
