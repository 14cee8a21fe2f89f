/* Every way in which a trace can fall short, in words. */
#pragma once

#include "abi/shared_memory.h"
#include "recording/recording.h"

/* These follow enum shm_loss. */
enum trace_loss {
	SHORT_NEVER_HOOKED = SHM_LOSSES,
	SHORT_PYTHON_NEVER_HOOKED,
	SHORT_UNSUPPORTED,
	SHORT_NO_SHM,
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
	TRACE_LOSSES,
};

/* `kind` is of either enum. */
void trace_losses_add(struct recording *recording, unsigned int kind, uint64_t count);

/* `notes` is of enum shm_note. */
void trace_losses_add_notes(struct recording *recording, uint32_t notes);
