/* The summary tables of allocations: by operation, by stack, and the stacks that keep growing. */
#include "format/summary_tables/summary_tables_private.h"
#include "recording/heap.h"
#include "recording/intern/keys.h"
#include "runtime/languages.h"

/* A growing stack reached this many new highs, the last after this fraction of the capture. */
#define GROWING_RISES 4
#define GROWING_RECENT 0.7

struct group {
	int64_t bytes, count;
	int64_t oldest_age_ns, rises, last_rise_ns;
	double aged_bytes;
	guint row; /* the index of its first row in TABLE_HEAP */
	struct place_sums *places; /* of an operation on the page */
};

static const struct heap_row *row_at(const struct recording *recording, guint index)
{
	return TRACE_ROW(&recording->trace, TABLE_HEAP, heap_row, index);
}

static bool is_shown(const struct view *view, const struct frame *frame)
{
	return !frame->is_hidden && (frame->is_own || view->frames != VIEW_OWN);
}

static const struct frame *frame_on_top(const struct recording *recording, uint32_t stack)
{
	return recording_frame(recording, recording_stack(recording, stack)->frame);
}

struct heap_operation heap_operation_of(const struct recording *recording, const struct view *view,
					const struct heap_row *row)
{
	struct heap_operation operation = { row->file, row->type, row->name };
	bool is_native = g_str_equal(row->type, "native"), is_site = true;

	if (view->frames != VIEW_OWN && !view->hide)
		return operation;
	for (uint32_t id = row->stack; id != STACK_EMPTY;
	     id = recording_stack(recording, id)->caller) {
		const struct frame *frame = frame_on_top(recording, id);
		const char *file = frame->file ?: frame->module;

		if (g_str_equal(frame->name, row->name))
			operation.name = view_frame_name(view, frame);
		if (is_native ? !frame->module || (is_site && !g_str_equal(frame->name, row->name))
			      : !frame_is_script(frame) || !frame->file ||
					languages_have_builtin_file(frame->file))
			continue;
		if (is_shown(view, frame) && is_site)
			break;
		if (is_shown(view, frame))
			return (struct heap_operation){ strrchr(file, '/') ? strrchr(file, '/') + 1
									   : file,
							is_native ? "native" : "method",
							view_frame_name(view, frame) };
		is_site = false;
	}
	return operation;
}

static char *key_of(const struct recording *recording, const struct heap_row *row, uint32_t stack)
{
	struct heap_operation operation =
		heap_operation_of(recording, &recording->metadata.view, row);

	return g_strdup_printf("%s\n%s\n%s\n%u", operation.file, operation.type, operation.name,
			       stack);
}

static void clear_group(void *group)
{
	g_clear_pointer(&((struct group *)group)->places, place_sums_free);
}

/* A new array of struct group, by operation or by stack, in no order. */
static GArray *group_rows(struct summary_builder *builder, enum heap_measure measure, bool by_stack)
{
	const struct recording *recording = builder->recording;
	g_autoptr(GHashTable) slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GArray *groups = g_array_new(false, false, sizeof(struct group));

	g_array_set_clear_func(groups, clear_group);
	for (guint index = 0; index < recording->trace.tables[TABLE_HEAP]->len; index++) {
		const struct heap_row *row = row_at(recording, index);
		struct heap_amount amount = heap_amount_of(row, measure);

		if (!amount.count && !amount.bytes)
			continue;

		uint32_t stack = by_stack ? summary_shared_stack(builder, row->stack) : STACK_EMPTY;
		guint slot = key_number_take(slots, key_of(recording, row, stack));

		if (slot == groups->len)
			g_array_append_vals(groups, &(struct group){ .row = index }, 1);

		struct group *group = &g_array_index(groups, struct group, slot);

		group->bytes = summary_sum(group->bytes, amount.bytes);
		group->count = summary_sum(group->count, amount.count);
		group->aged_bytes += (double)row->live_bytes * (double)row->mean_age_ns;
		group->oldest_age_ns = MAX(group->oldest_age_ns, row->oldest_age_ns);
		group->rises = MAX(group->rises, row->rises);
		group->last_rise_ns = MAX(group->last_rise_ns, row->last_rise_ns);
		if (builder->is_for_page && !by_stack) {
			group->places = group->places ?: place_sums_new();
			place_sums_add(group->places, place_of_stack(recording, row->stack),
				       (double)amount.bytes);
		}
	}
	return groups;
}

/* An operation has many stacks, and gets the own line with the most bytes. */
static void add_own_line(struct table *table, const struct recording *recording,
			 const struct group *group)
{
	double bytes = (double)group->bytes;
	/* A share of 1 names no callee, which the operation's own columns would repeat. */
	struct place place =
		group->places ? place_sums_greatest(group->places, 1, &bytes)
			      : place_of_stack(recording, row_at(recording, group->row)->stack);
	g_autoptr(GString) text = g_string_new(NULL);

	place_append((struct place){ place_is_own(place) ? place.frame : NULL }, text);
	if (place_is_own(place) && bytes < 0.995 * (double)group->bytes)
		g_string_append_printf(text, ", %.0f%%", 100 * bytes / (double)group->bytes);
	table_add_text(table, text->str);
}

static bool is_growing(const struct recording *recording, const struct group *group)
{
	return group->rises >= GROWING_RISES &&
	       (double)group->last_rise_ns >=
		       GROWING_RECENT * (double)recording->metadata.duration_ns;
}

static void add_summary(struct summary_builder *builder, enum heap_grouping grouping)
{
	static const char *const ids[] = { "Operations", "Stacks", "Growing" };
	static const char *const what[HEAP_MEASURES] = { "Allocated", "Live at the end",
							 "Held at the peak" };
	const struct recording *recording = builder->recording;
	enum heap_measure measure =
		grouping == BY_GROWTH ? HEAP_LIVE_BYTES : heap_measure_of(recording);
	g_autoptr(GArray) unsorted = group_rows(builder, measure, grouping != BY_OPERATION);
	g_autoptr(GArray) groups = summary_sorted(unsorted, offsetof(struct group, bytes));
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();

	g_strv_builder_add_many(names, "bytes", "blocks", NULL);
	if (measure == HEAP_LIVE_BYTES)
		g_strv_builder_add_many(names, "mean age", "oldest", NULL);
	if (builder->is_for_page && builder->has_own_code)
		g_strv_builder_add(names, "own line");
	g_strv_builder_add_many(names, "type", "name", "file", NULL);

	g_auto(GStrv) columns = g_strv_builder_end(names);
	char *title = grouping == BY_GROWTH
			      ? g_strdup("Stacks whose live bytes kept reaching new highs")
			      : g_strdup_printf("%s, by %s", what[measure],
						grouping == BY_STACK ? "stack" : "operation");
	struct summary_table *summary =
		summary_begin(builder, ids[grouping], title, (const char *const *)columns,
			      grouping == BY_OPERATION ? DETAIL_SIZES : DETAIL_STACK);

	for (guint index = 0; index < groups->len; index++) {
		const struct group *group = &g_array_index(groups, struct group, index);
		const struct heap_row *row = row_at(recording, group->row);

		if ((grouping == BY_GROWTH && !is_growing(recording, group)) ||
		    !summary_add_row(builder, summary,
				     grouping == BY_OPERATION ? group->row : row->stack))
			continue;
		table_add_bytes(summary->table, group->bytes);
		table_add_integer(summary->table, group->count);
		if (measure == HEAP_LIVE_BYTES) {
			table_add_duration(
				summary->table,
				(int64_t)MIN(group->aged_bytes / (double)MAX(group->bytes, 1),
					     (double)group->oldest_age_ns));
			table_add_duration(summary->table, group->oldest_age_ns);
		}
		if (builder->is_for_page && builder->has_own_code)
			add_own_line(summary->table, recording, group);

		struct heap_operation operation =
			heap_operation_of(recording, &recording->metadata.view, row);

		table_add_text(summary->table, operation.type);
		table_add_text(summary->table, operation.name);
		table_add_text(summary->table, operation.file);
	}
}

void summary_add_heap(struct summary_builder *builder)
{
	for (enum heap_grouping grouping = BY_OPERATION; grouping <= BY_GROWTH; grouping++)
		add_summary(builder, grouping);
}

#define BUCKETS 65

/* By operation: a struct heap_amount for each power of two. */
GHashTable *heap_sizes_new(const struct recording *recording)
{
	GHashTable *sizes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	for (guint index = 0; index < recording->trace.tables[TABLE_HEAP]->len; index++) {
		const struct heap_row *row = row_at(recording, index);
		struct heap_amount amount = heap_amount_of(row, heap_measure_of(recording));
		g_autofree char *key = key_of(recording, row, STACK_EMPTY);
		struct heap_amount *buckets = g_hash_table_lookup(sizes, key);

		if (!buckets)
			g_hash_table_insert(sizes, g_steal_pointer(&key),
					    buckets = g_new0(struct heap_amount, BUCKETS));
		buckets += row->bucket ? g_bit_storage(row->bucket) : 0;
		*buckets = (struct heap_amount){ summary_sum(buckets->count, amount.count),
						 summary_sum(buckets->bytes, amount.bytes) };
	}
	return sizes;
}

struct table *heap_sizes_table(const struct recording *recording, GHashTable *sizes, uint32_t row)
{
	static const char *const columns[] = { "from", "to", "blocks", "bytes", NULL };
	g_autofree char *key = key_of(recording, row_at(recording, row), STACK_EMPTY);
	const struct heap_amount *buckets = g_hash_table_lookup(sizes, key);
	struct table *table = table_new(columns);
	int first = 0, end = BUCKETS;

	while (first < end && !buckets[first].count && !buckets[first].bytes)
		first++;
	while (first < end && !buckets[end - 1].count && !buckets[end - 1].bytes)
		end--;
	for (int bit = first; bit < end; bit++) {
		table_add_bytes(table, 1LL << bit >> 1);
		table_add_bytes(table, 1LL << bit);
		table_add_integer(table, buckets[bit].count);
		table_add_bytes(table, buckets[bit].bytes);
	}
	return table;
}
