#include "recording/transform/range.h"

/* A span that an end of the range cuts, and the time of its thread's waits within it. */
struct cut_span {
	const struct thread_span *span;
	uint64_t waited_ns[ACTIVITIES];
	uint64_t waited_in_range_ns[ACTIVITIES];
};

enum {
	AT_START,
	AT_END,
	ENDS
};

/* The result is empty if the ranges are disjoint. */
static struct range range_intersect(struct range one, struct range other)
{
	uint64_t from_ns = MAX(one.from_ns, other.from_ns);

	return (struct range){ from_ns, MAX(from_ns, MIN(one.to_ns, other.to_ns)) };
}

struct range range_of_recording(const struct recording *recording)
{
	const struct metadata *metadata = &recording->metadata;

	return range_intersect((struct range){ metadata->from_ns, metadata->to_ns ?: RANGE_NO_END },
			       (struct range){ 0, metadata->duration_ns ?: RANGE_NO_END });
}

/* An empty `other` overlaps the range if its start is in it. */
static bool overlaps(struct range range, struct range other)
{
	return other.from_ns < range.to_ns && MAX(other.to_ns, other.from_ns + 1) > range.from_ns;
}

static uint64_t common_ns(struct range one, struct range other)
{
	return range_length_ns(range_intersect(one, other));
}

/* amount * part / whole, rounded. `part` is at most `whole`. */
static uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
	return whole ? (uint64_t)(((unsigned __int128)amount * part + whole / 2) / whole) : 0;
}

/* The part of an amount spread over `extent` that is in the range. Adjacent ranges add up. */
static uint64_t prorate(uint64_t amount, struct range extent, struct range range)
{
	uint64_t length_ns = range_length_ns(extent);

	return share_of(amount, common_ns(extent, (struct range){ 0, range.to_ns }), length_ns) -
	       share_of(amount, common_ns(extent, (struct range){ 0, range.from_ns }), length_ns);
}

/* Imports and collections are in units of time too, but count whole in the slice of their start. */
static bool spreads_time_over_slices(const struct recording *recording)
{
	return recording_unit(recording).scale == SCALE_MICROSECONDS ||
	       recording_unit(recording).kind == UNIT_SELF_NS;
}

uint64_t range_clip_sample(struct range range, const struct recording *recording,
			   const struct sample *sample)
{
	struct range slice = range_intersect(
		(struct range){ sample->time_ns, sample->time_ns + recording->metadata.slice_ns },
		range_of_recording(recording));

	if (range.from_ns <= sample->time_ns && range.to_ns == RANGE_NO_END)
		return sample->count;
	if (range_length_ns(slice) && spreads_time_over_slices(recording))
		return prorate(sample->count, slice, range);
	return overlaps(range, (struct range){ sample->time_ns }) ? sample->count : 0;
}

static struct range extent_of_span(const struct thread_span *span)
{
	return (struct range){ span->start_ns, span->start_ns + thread_span_length_ns(span) };
}

static void count_wait(struct cut_span *cut, struct range range, const struct thread_wait *wait)
{
	const struct range parts[] = { { wait->start_ns, wait->woken_ns },
				       { wait->woken_ns, wait->end_ns } };
	const enum activity activities[] = { wait->activity, ACTIVITY_RUNNABLE };

	for (size_t index = 0; cut->span && index < G_N_ELEMENTS(parts); index++) {
		struct range in_span = range_intersect(parts[index], extent_of_span(cut->span));

		cut->waited_ns[activities[index]] += range_length_ns(in_span);
		cut->waited_in_range_ns[activities[index]] += common_ns(in_span, range);
	}
}

/* Two entries per thread lifetime, one for each end of the range. The caller frees the array. */
static struct cut_span *find_cut_spans(struct range range, const struct timeline *timeline)
{
	struct cut_span *cuts = g_new0(struct cut_span, (size_t)timeline->lifetimes->len * ENDS);

	for (guint index = 0; index < timeline->spans->len; index++) {
		const struct thread_span *span = timeline_span(timeline, index);
		struct range extent = extent_of_span(span);

		if (!overlaps(range, extent))
			continue;
		if (extent.from_ns < range.from_ns)
			cuts[(size_t)span->lifetime * ENDS + AT_START].span = span;
		else if (extent.to_ns > range.to_ns)
			cuts[(size_t)span->lifetime * ENDS + AT_END].span = span;
	}
	for (guint index = 0; index < timeline->waits->len; index++) {
		const struct thread_wait *wait = timeline_wait(timeline, index);

		for (size_t end = 0; end < ENDS; end++)
			count_wait(&cuts[(size_t)wait->lifetime * ENDS + end], range, wait);
	}
	return cuts;
}

/*
 * A span does not order its activities, but recorded waits have exact times. The time outside the
 * waits is divided among the activities in the same proportions as in the rest of the span.
 */
static struct thread_span clip_span(struct range range, const struct cut_span *cut)
{
	const struct thread_span *span = cut->span;
	struct range kept = range_intersect(extent_of_span(span), range);
	struct thread_span clipped = { .start_ns = kept.from_ns, .lifetime = span->lifetime },
			   rest = { 0 };
	uint64_t left_ns = range_length_ns(kept);

	for (enum activity activity = 0; activity < ACTIVITIES; activity++) {
		clipped.ns[activity] = MIN(cut->waited_in_range_ns[activity], left_ns);
		left_ns -= clipped.ns[activity];
		rest.ns[activity] =
			span->ns[activity] - MIN(cut->waited_ns[activity], span->ns[activity]);
	}
	if (!thread_span_length_ns(&rest))
		rest = *span;

	uint64_t rest_ns = thread_span_length_ns(&rest);

	for (enum activity activity = 0; activity < ACTIVITIES; activity++) {
		uint64_t share_ns = share_of(left_ns, rest.ns[activity], rest_ns);

		clipped.ns[activity] += share_ns;
		left_ns -= share_ns;
		rest_ns -= rest.ns[activity];
	}
	return clipped;
}

static void clip_spans(struct range range, const struct timeline *whole, struct timeline *part)
{
	g_autofree struct cut_span *cuts = find_cut_spans(range, whole);

	for (guint index = 0; index < whole->spans->len; index++) {
		const struct thread_span *span = timeline_span(whole, index);
		struct cut_span cut = { span };

		if (!overlaps(range, extent_of_span(span)))
			continue;
		for (size_t end = 0; end < ENDS; end++)
			if (cuts[(size_t)span->lifetime * ENDS + end].span == span)
				cut = cuts[(size_t)span->lifetime * ENDS + end];

		struct thread_span clipped = clip_span(range, &cut);

		g_array_append_val(part->spans, clipped);
	}
}

/* `part` already has its spans. A thread lifetime that is clipped gets its totals from them. */
static void clip_lifetimes(struct range range, const struct timeline *whole, struct timeline *part)
{
	g_autofree struct thread_span *sums = g_new0(struct thread_span, whole->lifetimes->len);

	for (guint index = 0; index < part->spans->len; index++) {
		const struct thread_span *span = timeline_span(part, index);

		for (enum activity activity = 0; activity < ACTIVITIES; activity++)
			sums[span->lifetime].ns[activity] += span->ns[activity];
	}
	for (guint index = 0; index < whole->lifetimes->len; index++) {
		struct thread_lifetime lifetime = *timeline_lifetime(whole, index);
		struct range extent = { lifetime.start_ns, lifetime.end_ns };
		struct range kept = range_intersect(extent, range);

		if (range_length_ns(kept) < range_length_ns(extent))
			memcpy(lifetime.ns, sums[index].ns, sizeof(lifetime.ns));
		lifetime.name = overlaps(range, extent) ? lifetime.name : NULL;
		lifetime.start_ns = kept.from_ns;
		lifetime.end_ns = kept.to_ns;
		g_array_append_val(part->lifetimes, lifetime);
	}
}

static void clip_intervals(struct range range, const struct timeline *whole, struct timeline *part)
{
	for (guint index = 0; index < whole->intervals->len; index++) {
		struct interval row = *timeline_interval(whole, index);
		struct range extent = { row.time_ns, row.time_ns + row.length_ns };
		struct range kept = range_intersect(extent, range);

		row.time_ns = kept.from_ns;
		row.length_ns = range_length_ns(kept);
		row.running_ns = prorate(row.running_ns, extent, range);
		row.io_ns = prorate(row.io_ns, extent, range);
		row.read_bytes = prorate(row.read_bytes, extent, range);
		row.write_bytes = prorate(row.write_bytes, extent, range);
		if (row.length_ns)
			g_array_append_val(part->intervals, row);
	}
}

void range_clip_timeline(struct range range, const struct timeline *whole, struct timeline *part)
{
	clip_intervals(range, whole, part);
	clip_spans(range, whole, part);
	clip_lifetimes(range, whole, part);
	for (guint index = 0; index < whole->waits->len; index++) {
		struct thread_wait wait = *timeline_wait(whole, index);
		struct range extent = { wait.start_ns, wait.end_ns };
		struct range kept = range_intersect(extent, range);

		wait.start_ns = kept.from_ns;
		wait.woken_ns = CLAMP(wait.woken_ns, kept.from_ns, kept.to_ns);
		wait.end_ns = kept.to_ns;
		if (overlaps(range, extent))
			g_array_append_val(part->waits, wait);
	}
}

/* Returns whether any of the event is in the range. */
static bool clip_event(struct range range, int64_t *start_ns, int64_t *length_ns)
{
	struct range extent = { *start_ns, *start_ns + *length_ns };
	struct range kept = range_intersect(extent, range);

	*start_ns = (int64_t)kept.from_ns;
	*length_ns = (int64_t)range_length_ns(kept);
	return overlaps(range, extent);
}

/* A return has the length of the call that it ends. */
static bool clip_step(struct range range, struct step_row *step)
{
	if (!overlaps(range, (struct range){ step->time_ns }))
		return false;
	if (range.from_ns)
		step->length_ns = MIN(step->length_ns, step->time_ns - (int64_t)range.from_ns);
	return true;
}

/* Returns whether any of the row is in the range. */
static bool clip_row(struct range range, enum trace_table table, void *pointer)
{
	struct collection_row *collection = pointer;
	struct import_row *import = pointer;
	struct slice_row *slice = pointer;

	switch (table) {
	case TABLE_COLLECTIONS:
		return clip_event(range, &collection->start_ns, &collection->pause_ns);
	case TABLE_IMPORTS:
		return clip_event(range, &import->start_ns, &import->total_ns);
	case TABLE_SLICES:
		return clip_event(range, &slice->start_ns, &slice->length_ns);
	case TABLE_STEPS:
		return clip_step(range, pointer);
	case TABLE_MEMORY:
		return overlaps(range, (struct range){ ((struct memory_row *)pointer)->time_ns });
	default:
		return true;
	}
}

/* Subtracts what is clipped from an import's self time, except what is clipped from nested ones. */
static void clip_self_times(struct range range, GArray *imports)
{
	g_autoptr(GPtrArray) open = g_ptr_array_new();
	g_autofree int64_t *kept_ns = g_new(int64_t, imports->len);

	for (guint index = 0; index < imports->len; index++) {
		struct import_row *row = &g_array_index(imports, struct import_row, index);
		struct import_row *parent = NULL;

		while (open->len && !parent) {
			parent = open->pdata[open->len - 1];
			if (parent->depth >= row->depth) {
				parent = NULL;
				g_ptr_array_set_size(open, (int)open->len - 1);
			}
		}
		kept_ns[index] = (int64_t)common_ns(
			range, (struct range){ row->start_ns, row->start_ns + row->total_ns });
		row->self_ns -= row->total_ns - kept_ns[index];
		if (parent)
			parent->self_ns = MIN(parent->self_ns + row->total_ns - kept_ns[index],
					      (int64_t)RECORDING_COUNT_MAX);
		g_ptr_array_add(open, row);
	}
	for (guint index = 0; index < imports->len; index++) {
		struct import_row *row = &g_array_index(imports, struct import_row, index);

		row->self_ns = CLAMP(row->self_ns, 0, kept_ns[index]);
	}
}

GArray *range_clip_events(struct range range, const struct trace *trace, enum trace_table table)
{
	GArray *rows = g_array_copy(trace->tables[table]);
	size_t size = g_array_get_element_size(rows);
	guint kept = 0;

	if (table == TABLE_IMPORTS)
		clip_self_times(range, rows);
	for (guint index = 0; index < rows->len; index++)
		if (clip_row(range, table, rows->data + index * size))
			memmove(rows->data + kept++ * size, rows->data + index * size, size);
	return g_array_set_size(rows, kept);
}

static void note_samples(struct range range, const struct recording *whole, struct recording *part)
{
	uint64_t slice_ns = whole->metadata.slice_ns;
	struct range covered = range_of_recording(whole);
	bool splits_slices =
		slice_ns && ((range.from_ns > covered.from_ns && range.from_ns % slice_ns) ||
			     (range.to_ns < covered.to_ns && range.to_ns % slice_ns));
	g_autofree char *note = NULL;

	if (spreads_time_over_slices(whole) && splits_slices)
		note = g_strdup_printf("Stacks have a time only to %g ms. Where the range splits "
				       "such a slice, they count in proportion.",
				       (double)slice_ns / 1e6);
	else if (!spreads_time_over_slices(whole) && unit_is_time(recording_unit(whole)))
		note = g_strdup_printf("Flame graphs have each import or collection whole, if the "
				       "%g ms slice in which it began starts in the range.",
				       (double)slice_ns / 1e6);
	else if (splits_slices)
		note = g_strdup_printf("Stacks have a time only to %g ms. These are of the slices "
				       "that start in the range.",
				       (double)slice_ns / 1e6);
	if (note)
		recording_add_note(part, note);
}

void range_describe(struct range range, const struct recording *whole, struct recording *part)
{
	const struct metadata *metadata = &whole->metadata;
	GArray *const *tables = whole->trace.tables;
	struct range kept = range_intersect(
		range, (struct range){ metadata->from_ns, metadata->to_ns ?: RANGE_NO_END });

	if (!range.from_ns && range.to_ns == RANGE_NO_END)
		return;
	part->metadata.from_ns = kept.from_ns;
	part->metadata.to_ns = kept.to_ns == RANGE_NO_END ? 0 : kept.to_ns;
	note_samples(range, whole, part);
	if (tables[TABLE_SLICES]->len || tables[TABLE_COLLECTIONS]->len ||
	    tables[TABLE_IMPORTS]->len || tables[TABLE_STEPS]->len)
		recording_add_note(part, "A call, collection or import that crosses an end of the "
					 "range has only its duration within it.");
	if (tables[TABLE_HEAP]->len)
		recording_add_note(part, "Only flame graphs and the chart keep to the time range. "
					 "Tables of allocations, and pprof, are of the whole.");
}
