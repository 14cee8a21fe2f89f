/* Helpers shared by the files that build summary tables. */
#pragma once

#include "format/summary_tables/summary_tables.h"

struct summary_builder {
	const struct report_options *options;
	const struct recording *recording;
	GArray *const *tables;
	GArray *all;
};

/* Appends an empty table, which takes ownership of `title`. It is valid until the next call. */
struct summary_table *summary_begin(struct summary_builder *builder, const char *id, char *title,
				    const char *const *columns, enum summary_detail detail);

/* Starts a row, whose cells the caller adds. Beyond the row limit, counts it and returns false. */
bool summary_add_row(const struct summary_builder *builder, struct summary_table *summary,
		     uint32_t key);
void summary_add_count(struct table *table, int64_t count);

/* A copy of `rows`, stably sorted by the int64_t at `offset`, largest first. */
GArray *summary_sorted(const GArray *rows, size_t offset);

static inline int64_t summary_sum(int64_t one, int64_t other)
{
	return one == TRACE_UNKNOWN || other == TRACE_UNKNOWN
		       ? TRACE_UNKNOWN
		       : MIN(one + other, (int64_t)RECORDING_COUNT_MAX);
}

void summary_add_gc(struct summary_builder *builder);
void summary_add_heap(struct summary_builder *builder);
