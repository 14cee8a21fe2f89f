/*
 * A probe on a function or a static probe in a file, for one process. The kernel ties it to one of
 * the threads, and though it fires in all, it stops when that one exits.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "capture/detacher.h"

struct bpf_program;
struct file_probe;

struct file_probe_request {
	const struct bpf_program *program;
	pid_t pid;
	int fd; /* of the file */
	uint64_t cookie;
	const char *provider, *name; /* of a static probe; these must outlive it */
	uint64_t offset; /* of a function, if there is no `name` */
	bool at_return;
};

/* Returns NULL, with errno, on failure. The caller keeps `fd`. */
struct file_probe *file_probe_attach(const struct file_probe_request *request);

/* Without a detacher, it has stopped firing by the time that this returns. `probe` may be NULL. */
void file_probe_free(struct file_probe *probe, struct detacher *detacher);

/*
 * Whether thread `tid` has exited, or another has called exec, while the process goes on.
 * `thread_execs` is from probes_take_thread_execs().
 */
bool file_probe_has_lost_thread(pid_t pid, uint64_t start_ticks, pid_t tid,
				GHashTable *thread_execs);

/*
 * If its thread has gone and the process has not, attaches it again. Returns whether so. After a
 * failure, the next call tries again.
 */
bool file_probe_renew(struct file_probe *probe, GHashTable *thread_execs);
