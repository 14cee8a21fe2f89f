/* The alloc mode: which code allocates, in what sizes, and what stays allocated. */
#pragma once

#include "mode/alloc/options.h"
#include "pipeline/pipeline.h"

/* `options` is borrowed. Running processes are probed, or injected into, as the mode is opened. */
struct mode alloc_mode_new(const struct alloc_options *options);
