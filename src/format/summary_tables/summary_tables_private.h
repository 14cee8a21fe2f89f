/* What the makers of sheets share. */
#pragma once

#include "format/summary_tables/summary_tables.h"

struct sheets {
	const struct report_options *options;
	const struct recording *recording;
	GArray *const *tables;
	GArray *all;
};

/* Takes `title`. The result is valid until the next. */
struct sheet *sheets_begin(struct sheets *sheets, const char *id, char *title,
			   const char *const *columns, enum sheet_detail detail);

/* Returns false, having counted it, if the row is beyond the limit. Otherwise its cells follow. */
bool sheets_add_row(const struct sheets *sheets, struct sheet *sheet, uint32_t key);
void sheets_add_count(struct table *table, int64_t count);

/* A copy, with the largest of the field at `offset` first. */
GArray *sheets_sorted(const GArray *rows, size_t offset);

static inline int64_t sheets_sum(int64_t one, int64_t other)
{
	return one == TRACE_UNKNOWN || other == TRACE_UNKNOWN
		       ? TRACE_UNKNOWN
		       : MIN(one + other, (int64_t)RECORDING_COUNT_MAX);
}

void sheets_add_collections(struct sheets *sheets);
void sheets_add_heap(struct sheets *sheets);
