/* Carries the kernel's running totals into the recording: losses, weights and time spent. */
#pragma once

#include "backend/bpf/maps/loader.h"
#include "recording/recording.h"

struct totals {
	/* Borrowed. */
	const struct capture_options *options;
	const struct bpf_loader *loader;
	struct recording *recording;

	/* Private, and 0 at first. */
	struct cpu_counters recorded; /* those that the recording has */
	u64 counted_before; /* in earlier periods */
};

/* Brings the recording up to date. Take the counts first. */
void totals_record(struct totals *totals);

/* How many samples the kernel has counted since then. */
u64 totals_counted_since(const struct totals *totals);

/* How much the kernel had taken by then, with the waits that it dropped. */
u64 totals_taken(const struct totals *totals);

/* The recording has been emptied for a new period. */
void totals_renew(struct totals *totals);
