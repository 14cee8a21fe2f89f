/* A recording of allocations. Its rows hold three measures, and its samples hold one of those. */
#pragma once

#include "recording/recording.h"

enum heap_measure {
	HEAP_ALLOCATED_BYTES,
	HEAP_LIVE_BYTES,
	HEAP_PEAK_BYTES,
	HEAP_MEASURES,
};

struct heap_amount {
	int64_t count, bytes;
};

/* The measure that the samples hold, according to the recording's unit. */
enum heap_measure heap_measure_of(const struct recording *recording);
bool heap_measure_by_name(const char *name, enum heap_measure *measure); /* "inuse_space" */
void heap_set_measure(struct recording *recording, enum heap_measure measure);

struct heap_amount heap_amount_of(const struct heap_row *row, enum heap_measure measure);

void heap_add_sample(struct recording *recording, const struct heap_row *row, uint64_t time_ns,
		     int64_t bytes);

/* Rebuilds the samples from the rows, for one measure. They then have no timestamps. */
void heap_select_measure(struct recording *recording, enum heap_measure measure);

/* "12.0 MiB". The caller frees it. */
char *heap_format_bytes(int64_t bytes);

/* "about 1.20 GiB allocated, 12.0 MiB live". The caller frees it. */
char *heap_describe_totals(const struct recording *recording);

/* A row's thread. It has no tid, since a row sums a process's threads of one name. */
struct thread heap_thread_of(const struct heap_row *row);
