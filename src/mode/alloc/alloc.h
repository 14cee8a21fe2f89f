/* Follows the target's allocations, into a recording. */
#pragma once

#include "backend/driver.h"
#include "mode/alloc/options.h"
#include "recording/recording.h"

/* Both arguments are borrowed. The recording says what is to be measured. */
struct driver *heap_driver_new(const struct heap_options *options, struct recording *recording,
			       GError **error);
