/* Begins to follow the targets that are running already. */
#pragma once

#include "process/table.h"

bool adoption_run(const struct capture_options *options, struct sideband *sideband,
		  struct subjects *subjects, GError **error);
