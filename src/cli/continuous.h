/* Continuous mode: a profile for each period, written to files or pushed to a server. */
#pragma once

#include "cli/options/target.h"
#include "cli/output/outputs.h"
#include "export/spool.h"
#include "session/governor.h"

struct continuous {
	/* From the command line. */
	int64_t every_ns; /* 0 for one profile of the whole */
	int64_t keep, spool_bytes;
	struct governor governor;
	struct http_options push;
	GPtrArray *labels;

	/* Private. */
	struct spool *spool;
	char *credentials, *service;
	GArray *weights;
	uint64_t number, periods_due, from_ns;
	unsigned int failures, unsaved; /* periods */
};

extern const struct option_spec continuous_options[];

/* After outputs_check(), and before a command is launched. */
bool continuous_check(struct continuous *continuous, struct outputs *outputs, GError **error);
void continuous_begin(struct continuous *continuous, const struct target *target);

/* From the start of capture. UINT64_MAX for never. */
uint64_t continuous_next_ns(const struct continuous *continuous);

/* `driver` is NULL for the last period. */
void continuous_close_period(struct continuous *continuous, struct outputs *outputs,
			     struct recording *recording, struct driver *driver);

/* Waits a little for the server. Returns whether everything was written and pushed. */
bool continuous_end(struct continuous *continuous);
