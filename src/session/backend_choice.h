/* Captures with BPF where that works, and otherwise without. */
#pragma once

#include "backend/driver.h"
#include "backend/options.h"
#include "recording/recording.h"

/* As capture_new(). Sets `options->backend` to the one in use. */
struct driver *backend_open(struct capture_options *options, struct recording *recording,
			    GError **error);
