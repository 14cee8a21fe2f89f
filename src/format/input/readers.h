/* The readers of other tools' files. Each fills an empty recording. */
#pragma once

#include "format/input/options.h"
#include "recording/recording.h"

bool folded_read(const char *text, size_t size, const struct import_options *options,
		 struct recording *recording, GError **error);

/* Whether a text starts as the output of `perf script` does. */
bool perf_script_matches(const char *text, size_t size);
bool perf_script_read(const char *text, size_t size, const struct import_options *options,
		      struct recording *recording, GError **error);

/* If the bytes are of a known format that we do not read, sets an error that names it. */
bool foreign_refuse(const void *bytes, size_t size, GError **error);

/* Sets no error if the bytes are not a pprof profile at all. */
bool pprof_read(const uint8_t *bytes, size_t size, const struct import_options *options,
		struct recording *recording, GError **error);

/* Sets `kind`, `language` and FRAME_WAKER, by what the frame's name and file look like. */
void guess_frame_kind(struct frame *frame);

/* Whether a field of folded stacks looks like a script's frame. */
bool guess_is_script_frame(const char *field);
