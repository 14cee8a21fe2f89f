/* One program in one process: from a fork or exec to the next exec. */
#pragma once

#include "process/code_files.h"
#include "process/runtimes.h"

struct image {
	struct image *previous; /* the one before it under this pid, kept for late samples */
	pid_t pid;
	u64 start_ns; /* of the fork or exec; 0 if that was before the capture */
	struct address_space space;
	u32 generation; /* part of every stack id: changes when old names no longer hold */

	struct loaded_runtime runtimes[RUNTIMES_PER_PROCESS]; /* the primary one first */
	/* When its perf map was seen to name code of another JIT than its runtimes'; or 0. */
	u64 other_jit_ns;
	/* For process_table_reread_maps(). */
	u64 next_reread_ns;
	u64 reread_delay_ns;

	guint mapped_regions; /* how many image_drop_unmapped() last left */
};

/* Starts empty, or as a copy of `parent`. */
struct image *image_new(pid_t pid, const struct image *parent, u64 start_ns);

/* Frees those before it too. */
void image_free(struct image *image);

/* Returns false if that changes nothing. */
bool image_map(struct image *image, const struct region *region);

/*
 * Sets `other_jit_ns`, and has the kernel tell stacks apart by their addresses in generated code.
 */
void image_note_other_jit(struct image *image, u64 time_ns);

/*
 * The kernel does not report munmap, so once regions have piled up, this looks in /proc. Returns
 * whether the image has changed.
 */
bool image_drop_unmapped(struct image *image);

/* Drops what only samples older than `time_ns` need, and marks the files still in use. */
void image_sweep(struct image *image, u64 time_ns);
