/* The kinds of data that `trace` and the shim can lose, and their messages. */
#pragma once

#include "abi/shared_memory.h"
#include "recording/recording.h"

/* These continue the numbering of enum shm_loss. */
enum trace_loss {
	TRACE_LOSS_NEVER_HOOKED = SHM_LOSSES,
	TRACE_LOSS_UNSUPPORTED,
	TRACE_LOSS_NO_SHM,
	TRACE_LOSS_TOO_MANY,
	TRACE_LOSS_ATTACHED_LATE,
	TRACE_LOSS_NOT_ATTACHED,
	TRACE_LOSS_NO_SHIM,
	TRACE_LOSS_FILES_LATE,
	TRACE_LOSS_NAMESPACES,
	TRACE_LOSS_BYPASSED,
	TRACE_LOSS_DAMAGED,
	TRACE_LOSS_UNTIMED_CALLS,
	TRACE_LOSS_EVENTS_NOT_KEPT,
	TRACE_LOSSES,
};

struct trace_note {
	enum shm_note flag;
	const char *text;
};

/* Messages specific to a language. One that can be traced defines them in its language.c. */
struct trace_texts {
	const char *runtime_prefix; /* how the names of its runtimes start */
	const struct loss *losses; /* TRACE_LOSSES of them, of which most have no code */
	const struct loss_wording *wordings; /* of those that have: see text/loss_wording.h */
	const struct trace_note *notes; /* ends with a NULL text */
};

/* `kind` is an enum shm_loss or an enum trace_loss. */
void trace_losses_add(struct recording *recording, unsigned int kind, uint64_t count);

/* `notes` is a mask of enum shm_note. */
void trace_losses_add_notes(struct recording *recording, uint32_t notes);

/* As losses_code_of(). */
const char *trace_losses_code_of(const char *reason);
