/* The rows of the view `thread_states`: each thread's time in each state. */
#pragma once

#include "recording/state/state.h"

struct thread_state_row {
	int32_t pid, tid;
	const char *name; /* the kernel's last name for the thread; the recording owns it */
	enum state state;
	bool is_idle;
	uint64_t time_ns;
};

/*
 * A new array, ordered by thread and state. It is empty unless the recording has wall or off-CPU
 * time, or is a timeline. A timeline's waits that are too short to have a stack are STATE_OTHER.
 */
GArray *thread_states_new(const struct recording *recording);
