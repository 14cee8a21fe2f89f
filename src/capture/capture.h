/* A capture: samples the target into a recording. The caller runs the loop and decides its end. */
#pragma once

#include "capture/options.h"
#include "recording/recording.h"

struct capture;

/* Gets everything ready, so that starting cannot fail. `options` and `recording` are borrowed. */
struct capture *capture_new(const struct capture_options *options, struct recording *recording,
			    GError **error);
void capture_free(struct capture *capture);

void capture_start(struct capture *capture);

/*
 * Does the work that is due, after waiting until there is some, `fds` has input, or `until_ns`.
 * Returns true when it has brought the recording up to date, which with slices is every second.
 */
bool capture_step(struct capture *capture, const int *fds, size_t fd_count, uint64_t until_ns);

uint64_t capture_samples_taken(const struct capture *capture);

/* With `options->dump`: takes every thread's stack, and returns how many threads there are. */
unsigned int capture_dump(struct capture *capture);

/* With `options->executable`, there may have been none yet. */
bool capture_has_had_target(const struct capture *capture);

/* Stops sampling, and takes the last samples. */
void capture_stop(struct capture *capture);

/* Then completes the recording with the names that are slow to find. */
void capture_finish(struct capture *capture);

/* How many of the followed processes are still running. */
unsigned int capture_count_running(const struct capture *capture);
