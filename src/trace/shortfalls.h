/* Every way in which a trace can fall short, in words. */
#pragma once

#include "abi/segment.h"
#include "recording/recording.h"

/* These follow enum segment_loss. */
enum shortfall {
	SHORT_NEVER_HOOKED = SEGMENT_LOSSES,
	SHORT_PYTHON_NEVER_HOOKED,
	SHORT_UNSUPPORTED,
	SHORT_NO_SEGMENT,
	SHORT_TOO_MANY,
	SHORT_JOINED_LATE,
	SHORT_NOT_JOINED,
	SHORT_BARE,
	SHORT_FILES_LATE,
	SHORT_NAMESPACES,
	SHORT_BYPASSED,
	SHORT_DAMAGED,
	SHORT_UNTIMED_CALLS,
	SHORT_EVENTS_NOT_KEPT,
	SHORTFALLS,
};

/* `kind` is of either enum. */
void shortfalls_add(struct recording *recording, unsigned int kind, uint64_t count);

/* `notes` is of enum segment_note. */
void shortfalls_add_notes(struct recording *recording, uint32_t notes);
