/* Continuous mode: a profile for each period, written to files or pushed to a server. */
#pragma once

#include "cli/options/target.h"
#include "cli/output/outputs.h"
#include "export/spool.h"
#include "session/periods.h"

struct continuous {
	/* From the command line. */
	int64_t every_ns; /* 0 for one profile of the whole capture */
	int64_t keep, spool_bytes;
	double max_overhead_percent;
	struct http_options push;
	GPtrArray *labels;

	/* Private. */
	struct spool *spool;
	char *credentials, *service;
	bool has_begun;
	uint64_t number;
	unsigned int failures, unsaved; /* periods not written, and of those, not rescued */
};

extern const struct option_spec continuous_options[];

/* Checks the options, and opens the spool. Call it after outputs_check() and before any launch. */
bool continuous_check(struct continuous *continuous, struct outputs *outputs, GError **error);
void continuous_begin(struct continuous *continuous, const struct target_arguments *target);

/* Writes a period to its files, and queues it for the server. */
void continuous_write_period(struct continuous *continuous, const struct outputs *outputs,
			     const struct period *period, bool is_last);

/* Drains the spool for up to --push-timeout. Returns whether all was written and pushed. */
bool continuous_end(struct continuous *continuous);
