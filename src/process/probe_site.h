/* Finds the ELF file that has a function or a USDT probe, for a uprobe to be attached to. */
#pragma once

#include "process/event_spec.h"
#include "process/image.h"
#include "process/target.h"

struct probe_site {
	int fd;
	uint64_t offset; /* of a function in the file */
};

/*
 * Searches the files that the target has mapped, or that a held command will. The caller closes
 * `fd`.
 */
bool probe_site_find(struct probe_site *site, const struct event *event,
		     const struct target *target, GError **error);

/* The same, only among what one process has mapped. */
bool probe_site_find_mapped(struct probe_site *site, const struct event *event, pid_t pid);

/* The same, among the files that we have open for an image. */
bool probe_site_find_in_image(struct probe_site *site, const struct event *event,
			      const struct image *image);
