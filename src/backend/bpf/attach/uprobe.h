/*
 * A uprobe, uretprobe or USDT probe in a file, for one process. The kernel ties it to one thread:
 * it fires in all threads of the process, but stops when that one exits.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "backend/bpf/attach/detacher.h"

struct bpf_program;
struct uprobe;

struct uprobe_request {
	const struct bpf_program *program;
	pid_t pid;
	int fd; /* of the file */
	uint64_t cookie;
	const char *provider, *name; /* of a USDT probe; the strings must outlive it */
	uint64_t offset; /* of a function, if there is no `name` */
	bool at_return;
};

/* Returns NULL, with errno, on failure. The caller keeps `fd`. */
struct uprobe *uprobe_attach(const struct uprobe_request *request);

/* Without a detacher, it has stopped firing by the time that this returns. `probe` may be NULL. */
void uprobe_free(struct uprobe *probe, struct detacher *detacher);

/*
 * Whether thread `tid` has exited, or another has called exec, while the process goes on.
 * `thread_execs` is from bpf_loader_take_thread_execs().
 */
bool uprobe_has_lost_thread(pid_t pid, uint64_t start_ticks, pid_t tid, GHashTable *thread_execs);

/*
 * Reattaches the probe if its thread has exited and the process has not. Returns whether it tried.
 * After a failure, the next call tries again.
 */
bool uprobe_reattach(struct uprobe *probe, GHashTable *thread_execs);
