/* The names and colours of states. */
#include "recording/state/state.h"

/* The colours stay apart with protanopia, deuteranopia and tritanopia. */
static const struct state_info infos[STATES] = {
	[STATE_RUNNING] = { "running", "Computing", "running", "#2f9e6e" },
	[STATE_PREEMPTED] = { "preempted", "Preempted", "waiting for a CPU", "#f2cf4a" },
	[STATE_INTERPRETER_LOCK] = { "gil", "Interpreter lock",
				     "waiting for the interpreter's lock", "#882255" },
	[STATE_LOCK] = { "lock", "Lock", "waiting for a lock", "#d55e00" },
	[STATE_SOCKET] = { "socket", "Socket", "waiting for a socket", "#0072b2" },
	[STATE_DISK] = { "disk", "Disk", "waiting for the disk", "#663300" },
	[STATE_SLEEP] = { "sleep", "Sleep", "sleeping", "#88ccee" },
	[STATE_CHILD] = { "child", "Child process", "waiting for a child process", "#332288" },
	[STATE_THREAD] = { "thread", "Another thread", "waiting for another thread", "#9977ff" },
	[STATE_QUEUE] = { "queue", "Queue", "waiting on a queue", "#ee99aa" },
	[STATE_CONDITION] = { "condition", "Condition", "waiting on a condition", "#aa4499" },
	[STATE_PIPE] = { "pipe", "Pipe or terminal", "waiting for a pipe or terminal", "#99dd99" },
	[STATE_POLL] = { "poll", "Poll", "waiting in poll", "#225555" },
	[STATE_OTHER] = { "other", "Other wait", "waiting", "#888888" },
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
