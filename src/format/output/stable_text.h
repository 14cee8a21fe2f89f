/*
 * Totals and warnings in the wording that scripts parse, which stays the same from release to
 * release: for pipes, and for the comments in pprof files and Chrome traces. People get describe.h.
 * The caller frees the results.
 */
#pragma once

#include "recording/transform/comparison.h"

/* "2991 samples in 3.0 s at 997 Hz", and the names of the runtimes after a semicolon. */
char *stable_text_totals(const struct recording *recording);

/* "4 incomplete: deeper than the limit." */
char *stable_text_loss(const struct loss *loss);

/* One line each for an interrupted capture, a filter, every loss and every note. */
GPtrArray *stable_text_warnings(const struct recording *recording);
