/* The symbolizer: turns addresses and script frames into named frames of the recording. */
#pragma once

#include "process/table.h"
#include "symbolize/interleave.h"
#include "symbolize/kernel_names.h"
#include "symbolize/sources.h"

#define FRAME_HIDDEN G_MAXUINT32

struct symbolizer;

struct symbolizer_options {
	bool addresses; /* frames are of an address, not of a function */
	bool source_lines; /* of native code, with inlined functions; needs `addresses` */
	bool source_files; /* are copied into the recording */
	const char *directory; /* paths below it are shortened; may be NULL, and is copied */
	struct kernel_names *kernel; /* NULL without kernel frames; borrowed */
};

/* The recording and the table are borrowed. */
struct symbolizer *symbolizer_new(struct recording *recording, struct process_table *processes,
				  const struct symbolizer_options *options);
void symbolizer_free(struct symbolizer *symbolizer);

/* Call it for each sample, before the sample's frames are named. */
void symbolizer_begin_sample(struct symbolizer *symbolizer, const struct sample_record *sample);

uint32_t symbolizer_marker(struct symbolizer *symbolizer, const char *name, enum frame_kind kind,
			   uint32_t flags);

/* Whether symbolizer_kernel() may be called at all. */
bool symbolizer_has_kernel(const struct symbolizer *symbolizer);
/* Whether it would have to wait for the kernel's symbols. */
bool symbolizer_kernel_would_wait(const struct symbolizer *symbolizer);

/* `addresses` is a kernel stack, innermost first. */
uint32_t symbolizer_kernel(struct symbolizer *symbolizer, const u64 *addresses, size_t index);

/* `region` may be NULL. `call` is the `call` of the frame's caller. */
struct named_native symbolizer_native(struct symbolizer *symbolizer, const struct image *image,
				      const struct region *region, const struct native_frame *frame,
				      enum call_kind call);

/* The frame for the same code, when it is known to run as `candidates->names[choice]`. */
uint32_t symbolizer_candidate(struct symbolizer *symbolizer, const struct image *image,
			      const struct region *region, const struct native_frame *frame,
			      int choice);

/*
 * `code` is one of the process's, or NULL. Returns FRAME_HIDDEN for a frame that the interpreter
 * itself hides.
 */
uint32_t symbolizer_script(struct symbolizer *symbolizer, struct process *process,
			   const struct script_code *code, const struct script_frame *frame);

/* See callees_find(). */
const struct script_callee *symbolizer_callee(struct symbolizer *symbolizer,
					      struct process *process, const struct image *image,
					      const struct script_frame *frame);

/* Adds the perf map names and the sources that have come meanwhile. */
void symbolizer_update(struct symbolizer *symbolizer);

/* Adds the names that had to wait for the end of sampling. */
void symbolizer_finish(struct symbolizer *symbolizer);
