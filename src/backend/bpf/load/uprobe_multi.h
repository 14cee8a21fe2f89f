/*
 * uprobe_multi links: uprobes on many functions of a file. The kernel takes as long to detach a
 * single uprobe as a whole link.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct bpf_program;

/*
 * Call it before loading: makes the program a uprobe_multi one, if the kernel supports that. A link
 * attaches only through a main thread, so each of `pids` (may be NULL) must still have its own.
 */
void uprobe_multi_prepare(struct bpf_program *program, const GArray *pids);
bool uprobe_multi_is_used(const struct bpf_program *program);

struct uprobe_multi {
	const char *path;
	const uint64_t *offsets, *cookies;
	uint32_t count;
	bool at_return;
	pid_t pid;
};

/* Returns the link's descriptor, or -1 with errno. */
int uprobe_multi_attach(const struct bpf_program *program, const struct uprobe_multi *multi);

/*
 * A link still fires after the main thread has exited, but the kernel then removes its breakpoints
 * when any other uprobe at the same addresses is detached. Single uprobes on a live thread restore
 * and keep them. This holds what is needed to attach those.
 */
struct uprobe_multi_sites {
	int fd; /* of the file */
	uint64_t start_ticks; /* of the process */
	uint32_t count;
	uint64_t offsets[];
};

/* The caller keeps `fd`. */
struct uprobe_multi_sites *uprobe_multi_sites_new(const struct uprobe_multi *multi, int fd);
void uprobe_multi_sites_free(struct uprobe_multi_sites *sites);
