/* Every way in which a trace can fall short, in words. */
#pragma once

#include "abi/shared_memory.h"
#include "recording/recording.h"

/* These follow enum shm_loss. */
enum trace_loss {
	SHORT_NEVER_HOOKED = SHM_LOSSES,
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

struct trace_note {
	enum shm_note flag;
	const char *text;
};

/* The texts that name a language. If it can be traced, its language.c has them. */
struct trace_texts {
	const char *runtime_prefix; /* how the names of its runtimes start */
	const struct loss *losses; /* TRACE_LOSSES of them, of which most have no code */
	const struct trace_note *notes; /* up to one without text */
};

/* `kind` is of either enum. */
void trace_losses_add(struct recording *recording, unsigned int kind, uint64_t count);

/* `notes` is of enum shm_note. */
void trace_losses_add_notes(struct recording *recording, uint32_t notes);

/* As losses_code_of(). */
const char *trace_losses_code_of(const char *reason);
