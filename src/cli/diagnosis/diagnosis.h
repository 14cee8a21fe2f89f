/*
 * Notices when a capture is aimed wrongly or cannot see its target, and says what to do. What it
 * finds goes into the recording as notes, so that every output can show it: see alert.h.
 */
#pragma once

#include "cli/diagnosis/command_lookup.h"
#include "cli/diagnosis/family.h"
#include "cli/options/target.h"
#include "pipeline/pipeline.h"

struct diagnosis {
	/* Set by the caller, and borrowed. */
	char *const *arguments; /* transect's own, from the subcommand on */
	const struct target_arguments *target;

	/* Private. */
	struct lookup_advice lookup;
	struct family *family; /* NULL without -p */
	GHashTable *checked; /* by pid: the start of the image whose settings were read */
	GPtrArray *live_notes; /* those of the last diagnosis_refresh() */
};

/*
 * Call it once target_open() has been tried for a command. If that failed with `error`, this gives
 * it a better remedy where it knows one; otherwise it may print a warning.
 */
void diagnosis_check_command(struct diagnosis *diagnosis, const struct user *user, GError *error);

/* Just before the capture starts, and then at least once a second. */
void diagnosis_begin(struct diagnosis *diagnosis, struct pipeline *pipeline);
void diagnosis_poll(struct diagnosis *diagnosis, struct pipeline *pipeline);

/* Adds the notes to the recording, once the capture has stopped. */
void diagnosis_add(struct diagnosis *diagnosis, struct pipeline *pipeline);

/*
 * For a live view: adds those that hold for the last `window_ns`, in place of what the last call
 * added. They have no figures, since a recording keeps every string that it is given.
 */
void diagnosis_refresh(struct diagnosis *diagnosis, struct pipeline *pipeline, uint64_t window_ns);

/* Adds those for the period that has just been cut. They have no figures, so that they merge. */
void diagnosis_add_to_period(struct diagnosis *diagnosis, struct pipeline *pipeline,
			     struct recording *period);

void diagnosis_clear(struct diagnosis *diagnosis);
