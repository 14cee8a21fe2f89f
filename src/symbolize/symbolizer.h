/* Gives addresses and script frames their names, as frames of the recording. */
#pragma once

#include "process/code_cache.h"
#include "process/image.h"
#include "symbolize/interleave.h"
#include "symbolize/kernel_names.h"
#include "symbolize/sources.h"

#define FRAME_HIDDEN G_MAXUINT32

struct symbolizer;

/* All but `directory` are borrowed; it and `kernel` may be NULL. Paths below it are shortened. */
struct symbolizer *symbolizer_new(struct recording *recording,
				  const struct capture_options *options,
				  struct kernel_names *kernel, const char *directory);
void symbolizer_free(struct symbolizer *symbolizer);

enum frame_kind symbolizer_frame_kind(enum runtime_id runtime);

/* Says whose frames come next. */
void symbolizer_begin_sample(struct symbolizer *symbolizer, const struct sample_record *sample);

uint32_t symbolizer_marker(struct symbolizer *symbolizer, const char *name, enum frame_kind kind,
			   uint32_t flags);

/* Whether symbolizer_kernel() would have to wait for the kernel's symbols. */
bool symbolizer_kernel_would_wait(const struct symbolizer *symbolizer);

/* `addresses` is a kernel stack, innermost first. */
uint32_t symbolizer_kernel(struct symbolizer *symbolizer, const u64 *addresses, size_t index);

/* `region` may be NULL. */
struct named_native symbolizer_native(struct symbolizer *symbolizer, const struct image *image,
				      const struct region *region,
				      const struct native_frame *frame);

/*
 * `code` is one of `codes`, or NULL. Returns FRAME_HIDDEN for a frame that the interpreter itself
 * hides.
 */
uint32_t symbolizer_script(struct symbolizer *symbolizer, struct code_cache *codes,
			   enum runtime_id runtime, const struct script_code *code,
			   const struct script_frame *frame);

/* Adds the names and sources that have come meanwhile. Returns what jit_names_update() does. */
GArray *symbolizer_update(struct symbolizer *symbolizer);

/* Adds the names that had to wait for the end of sampling. */
void symbolizer_finish(struct symbolizer *symbolizer);
