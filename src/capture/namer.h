/* Gives addresses and script frames their names, as frames of the recording. */
#pragma once

#include "capture/code_cache.h"
#include "capture/image.h"
#include "capture/interleave.h"
#include "capture/kernel_names.h"
#include "capture/sources.h"

#define FRAME_HIDDEN G_MAXUINT32

struct namer;

/* All but `directory` are borrowed; it and `kernel` may be NULL. Paths below it are shortened. */
struct namer *namer_new(struct recording *recording, const struct capture_options *options,
			struct kernel_names *kernel, const char *directory);
void namer_free(struct namer *namer);

enum frame_kind namer_frame_kind(enum runtime_id runtime);

/* Says whose frames come next. */
void namer_begin_sample(struct namer *namer, const struct sample_record *sample);

uint32_t namer_marker(struct namer *namer, const char *name, enum frame_kind kind, uint32_t flags);

/* Whether namer_kernel() would have to wait for the kernel's symbols. */
bool namer_kernel_would_wait(const struct namer *namer);

/* `addresses` is a kernel stack, innermost first. */
uint32_t namer_kernel(struct namer *namer, const u64 *addresses, size_t index);

/* `region` may be NULL. */
struct named_native namer_native(struct namer *namer, const struct image *image,
				 const struct region *region, const struct native_frame *frame);

/*
 * `code` is one of `codes`, or NULL. Returns FRAME_HIDDEN for a frame that the interpreter itself
 * hides.
 */
uint32_t namer_script(struct namer *namer, struct code_cache *codes, enum runtime_id runtime,
		      const struct script_code *code, const struct script_frame *frame);

/* Adds the names and sources that have come meanwhile. Returns what jit_names_update() does. */
GArray *namer_update(struct namer *namer);

/* Adds the names that had to wait for the end of sampling. */
void namer_finish(struct namer *namer);
