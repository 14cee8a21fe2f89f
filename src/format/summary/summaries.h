/* The summary of each kind of recording. Each file of this folder that has one is named for it. */
#pragma once

#include "format/summary/sections.h"

/* Samples of CPU time or events, and any recording that has no summary of its own. */
void summary_of_profile(struct screen *screen, const struct recording *recording);

/* Samples of wall or off-CPU time. */
void summary_of_wall(struct screen *screen, const struct recording *recording);

/* The threads of a dump, in groups. */
void summary_of_dump(struct screen *screen, const struct recording *recording);

void summary_of_trace(struct screen *screen, const struct recording *recording);
void summary_of_alloc(struct screen *screen, const struct recording *recording);
void summary_of_comparison(struct screen *screen, const struct comparison *comparison);
