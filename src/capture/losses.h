/* Every way in which a capture can fall short. Each is counted in the recording. */
#pragma once

#include "recording/recording.h"

enum capture_loss {
	LOST_NOTHING,
	LOST_NO_ROOM,
	LOST_STACK_UNKNOWN,
	MISSED_NO_ROOM,
	MISSED_USER_STACK,
	MISSED_KERNEL_STACK,
	PARTIAL_TOO_DEEP,
	PARTIAL_NO_RULE,
	PARTIAL_UNREADABLE,
	PARTIAL_NOT_MAPPED,
	PARTIAL_BAD_RULE,
	PARTIAL_REMAPPED,
	PARTIAL_SCRIPT_CHANGING,
	PARTIAL_SCRIPT_EARLY,
	PARTIAL_SCRIPT_NAME,
	EVENTS_SIDEBAND_LOST,
	EVENTS_THROTTLED,
	EVENTS_UNFOLLOWED,
	EVENTS_DOUBTFUL,
	EVENTS_SOURCES_LATE,
};

void losses_add(struct recording *recording, enum capture_loss loss, uint64_t count);
