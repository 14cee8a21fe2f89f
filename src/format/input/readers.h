/* The readers of other tools' files. Each fills an empty recording, or fails with an error. */
#pragma once

#include "format/input/options.h"
#include "recording/recording.h"

/* Sets the error for bad input, from a printf format of "CAUSE\nREMEDY". Evaluates to false. */
#define input_error(error, ...)                                                                    \
	({                                                                                         \
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, __VA_ARGS__);                 \
		false;                                                                             \
	})

/* The limit on stack depth in input files. Inlined frames count too. */
#define DEPTH_MAX_FRAMES 65536

static inline bool depth_refuse(GError **error)
{
	return input_error(
		error,
		"it has a stack of over %d frames\nCut its stacks to their innermost frames.",
		DEPTH_MAX_FRAMES);
}

bool folded_read(const char *text, size_t size, const struct import_options *options,
		 struct recording *recording, GError **error);

/* Whether a text starts as the output of `perf script` does. */
bool perf_script_matches(const char *text, size_t size);
bool perf_script_read(const char *text, size_t size, const struct import_options *options,
		      struct recording *recording, GError **error);

/* Returns true, with an error that names the format, if it is one that transect cannot read. */
bool foreign_refuse(const void *bytes, size_t size, GError **error);

/* Fails without setting an error if the bytes are not a pprof profile at all. */
bool pprof_read(const uint8_t *bytes, size_t size, const struct import_options *options,
		struct recording *recording, GError **error);

/* Guesses `kind`, `language` and FRAME_WAKER from the frame's name and file. */
void guess_frame_kind(struct frame *frame);

/* Whether a field of folded stacks looks like a script's frame. */
bool guess_is_script_frame(const char *field);
