/* The names and colours of states. */
#include "recording/state/state.h"

/* The colours stay apart with protanopia, deuteranopia and tritanopia. */
static const struct state_info infos[STATES] = {
	[STATE_RUNNING] = { "running", "Computing", "running", "#2f9e6e" },
	[STATE_PREEMPTED] = { "preempted", "Preempted", "waiting for a CPU", "#f2cf4a" },
	[STATE_INTERPRETER_LOCK] = { "gil", "Interpreter lock",
				     "waiting for the interpreter's lock", "#a3005e" },
	[STATE_LOCK] = { "lock", "Lock", "waiting for a lock", "#de5e15" },
	[STATE_SOCKET] = { "socket", "Socket", "waiting for a socket", "#809bff" },
	[STATE_DISK] = { "disk", "Disk", "waiting for the disk", "#814920" },
	[STATE_SLEEP] = { "sleep", "Sleep", "sleeping", "#7cdaff" },
	[STATE_CHILD] = { "child", "Child process", "waiting for a child process", "#594b8e" },
	[STATE_THREAD] = { "thread", "Another thread", "waiting for another thread", "#7c62f9" },
	[STATE_QUEUE] = { "queue", "Queue", "waiting on a queue", "#fe98a1" },
	[STATE_CONDITION] = { "condition", "Condition", "waiting on a condition", "#d341c9" },
	[STATE_PIPE] = { "pipe", "Pipe or terminal", "waiting for a pipe or terminal", "#b8faa8" },
	[STATE_POLL] = { "poll", "Poll", "waiting in poll", "#436e81" },
	[STATE_OTHER] = { "other", "Other wait", "waiting", "#969dba" },
};

const struct state_info state_idle_info = { "idle", "Idle", "idle", "#dddddd" };

const struct state_info *state_info(enum state state)
{
	return &infos[state];
}

bool state_applies_to(const struct recording *recording)
{
	enum unit_kind unit = recording_unit(recording).kind;

	if (unit != UNIT_WALL_US)
		return unit == UNIT_OFF_CPU_US;
	if (!recording_is(recording, RECORDING_IMPORTED))
		return true;
	/* Other profilers' wall time has only script frames, which look alike running or not. */
	for (guint index = 0; index < recording->samples->len; index++)
		if (recording_sample(recording, index)->scheduling != SCHEDULING_UNRECORDED)
			return true;
	for (uint32_t id = 0; id < recording->frames->len; id++)
		if (recording_frame(recording, id)->kind == FRAME_KERNEL)
			return true;
	return false;
}
