/* Numbers as people read them. The caller frees every result. */
#pragma once

#include <stdint.h>

#include "recording/unit.h"

/* "12,345" */
char *amount_number(uint64_t number);

/* "1 sample", "12,345 samples". The plural of `noun` is made with "s", or "es" after an "s". */
char *amount_counted(uint64_t count, const char *noun);

/* "12.3 ms", "6.11 s" */
char *amount_duration(int64_t length_ns);

/* "6.11 s", "95 MiB", "1 sample" */
char *amount_in_unit(struct unit unit, uint64_t count);

/* "37%", "1.2%", "<0.1%". Only the whole is "100%". */
char *amount_share(uint64_t part, uint64_t whole);

/* What the unit measures, to follow "of the": "samples", "wall time", "live memory". */
char *amount_subject(struct unit unit);
