/* Captures with BPF where that works, and otherwise with ptrace. */
#pragma once

#include "pipeline/pipeline.h"

/* Sets `open_backend` and `programs`. */
void backend_choose(struct pipeline_options *options);
