/* Helpers shared by the files that build summary tables. */
#pragma once

#include "format/summary_tables/place.h"
#include "format/summary_tables/summary_tables.h"

struct summary_builder {
	const struct report_options *options;
	const struct recording *recording;
	GArray *const *tables;
	GArray *all;
	bool is_for_page;
	bool has_own_code;
	GHashTable *stacks_by_label; /* see summary_shared_stack() */
};

/* Without any own code, the `own` view would leave the tables empty. */
static inline bool summary_is_own(const struct summary_builder *builder)
{
	return builder->options->view.frames == VIEW_OWN && builder->has_own_code;
}

/* Whether --frames own or --hide changes the rows. */
static inline bool summary_is_narrowed(const struct summary_builder *builder)
{
	return summary_is_own(builder) || builder->options->view.hide;
}

bool summary_shows_frame(const struct summary_builder *builder, const struct frame *frame);

/* If narrowed, the first stack that was given and looks the same in the view; otherwise `stack`. */
uint32_t summary_shared_stack(struct summary_builder *builder, uint32_t stack);

/* The rows of TABLE_CALLS that are shown, with the time of the others in their callers. */
GArray *summary_shown_calls(const struct summary_builder *builder);

/* Appends an empty table, which takes ownership of `title`. It is valid until the next call. */
struct summary_table *summary_begin(struct summary_builder *builder, const char *id, char *title,
				    const char *const *columns, enum summary_detail detail);

/* Starts a row, whose cells the caller adds. Beyond the row limit, counts it and returns false. */
bool summary_add_row(const struct summary_builder *builder, struct summary_table *summary,
		     uint32_t key);
void summary_add_count(struct table *table, int64_t count);
void summary_add_place(struct table *table, struct place place);
void summary_add_marked_frame(struct table *table, const struct recording *recording, int64_t id,
			      const char *marks);

void summary_add_slow_calls(struct summary_builder *builder);
void summary_add_gc(struct summary_builder *builder);
void summary_add_heap(struct summary_builder *builder);
