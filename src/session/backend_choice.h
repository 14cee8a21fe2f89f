/* Chooses the backend: BPF where it is usable, and otherwise ptrace. */
#pragma once

#include "pipeline/pipeline.h"

/* Sets `options->open_backend` and `options->programs`. */
void backend_choose(struct pipeline_options *options);
