/* Reads perf's side-band records (PERF_RECORD_FORK, _COMM and _MMAP2), in order of time. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

#include "base/file/mapping.h"

enum sideband_type {
	SIDEBAND_FORK,
	SIDEBAND_EXEC,
	SIDEBAND_MAP,
	SIDEBAND_LOST, /* PERF_RECORD_LOST: a ring was full */
	SIDEBAND_THROTTLED, /* PERF_RECORD_THROTTLE: an event fired too often */
};

struct sideband_event {
	enum sideband_type type;
	uint64_t time_ns;
	pid_t pid;
	pid_t parent_pid; /* SIDEBAND_FORK */
	struct mapping mapping; /* SIDEBAND_MAP */
};

struct sideband;
typedef void sideband_callback(const struct sideband_event *event, void *context);

struct sideband *sideband_new(GError **error);
void sideband_free(struct sideband *sideband);

/*
 * Watches every thread of these processes, and all that they start. Drain afterwards: this can
 * consume the wake-up for records that are waiting.
 */
bool sideband_watch_processes(struct sideband *sideband, const GArray *pids, GError **error);

/*
 * Watches every process. This serves cgroups too: an event that perf confines to a cgroup can leave
 * the CPU's other events, such as our timer, switched off.
 */
bool sideband_watch_machine(struct sideband *sideband, GError **error);

/*
 * Opens a perf event whose records, such as PERF_RECORD_THROTTLE, go to these rings. The caller
 * owns the descriptor. Returns -1, with errno, on failure.
 */
int sideband_open_event(struct sideband *sideband, struct perf_event_attr *attributes, pid_t pid,
			int cpu);

/* Readable when there are records. */
int sideband_fd(const struct sideband *sideband);

/* Delivers everything up to the present, and returns that time. */
uint64_t sideband_drain(struct sideband *sideband, sideband_callback *callback, void *context);
