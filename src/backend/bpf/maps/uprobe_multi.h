/*
 * Probes on many functions of a file under one link. A probe of its own takes the kernel as long to
 * detach as a whole set does.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct bpf_program;

/*
 * Before it is loaded: makes a program one that takes sets, if the kernel has them. A set can only
 * be attached through a main thread, so each of `pids`, which may be NULL, must still have that.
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
int uprobe_multi_attach(const struct bpf_program *program, const struct uprobe_multi *set);

/*
 * A set fires after the main thread has exited, but the kernel then removes its breakpoints when
 * any other probe at their places is detached. Single probes on a live thread put them back, and
 * keep them. This holds what is needed to attach those.
 */
struct uprobe_multi_sites {
	int fd; /* of the file */
	uint64_t start_ticks; /* of the process */
	uint32_t count;
	uint64_t offsets[];
};

/* The caller keeps `fd`. */
struct uprobe_multi_sites *uprobe_multi_sites_new(const struct uprobe_multi *set, int fd);
void uprobe_multi_sites_free(struct uprobe_multi_sites *sites);
