/* The output of `transect dump`, as text or JSON: each thread with its state and stack. */
#pragma once

#include "format/formats.h"

void dump_write_text(const struct view *view, const struct recording *recording, FILE *file);
/* The same with like threads in groups, for a terminal. */
void dump_write_groups(const struct view *view, const struct recording *recording, FILE *file);
void dump_write_json(const struct view *view, const struct recording *recording, FILE *file);
