/* The name by which people know a function, as opposed to its symbol. */
#pragma once

#include "recording/frame/frame.h"

/* A new string, which has no address in it; or NULL if that is the frame's `name`. */
char *plain_name_of(const struct frame *frame);

/* Whether the frame's `name` only says which file it is in: "[libz.so.1+0x4a10]", "[jit]". */
static inline bool plain_name_is_missing(const struct frame *frame)
{
	return frame->kind == FRAME_NATIVE && frame->plain_name[0] == '[';
}
