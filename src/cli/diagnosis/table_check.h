/* Warns of a --table that this kind of recording cannot have, and names the nearest that it has. */
#pragma once

#include "recording/recording.h"

/* `table` may be NULL. The recording may still be empty, as at the start of a capture. */
void table_check_warn(const struct recording *recording, const char *table);
