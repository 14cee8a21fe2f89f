/* The summary tables of allocations: by operation, by stack, and the stacks that keep growing. */
#include "format/summary_tables/summary_tables_private.h"
#include "recording/heap.h"
#include "recording/intern/keys.h"

/* A growing stack reached this many new highs, the last after this fraction of the capture. */
#define GROWING_RISES 4
#define GROWING_RECENT 0.7

struct group {
	int64_t bytes, count;
	int64_t oldest_age_ns, rises, last_rise_ns;
	double aged_bytes;
	guint row; /* the index of its first row in TABLE_HEAP */
};

static const struct heap_row *row_at(const struct recording *recording, guint index)
{
	return TRACE_ROW(&recording->trace, TABLE_HEAP, heap_row, index);
}

static char *key_of(const struct heap_row *row, bool by_stack)
{
	return g_strdup_printf("%p %p %p %u", row->file, row->type, row->name,
			       by_stack ? (uint32_t)row->stack : 0);
}

/* A new array of struct group, by operation or by stack, with the most bytes first. */
static GArray *group_rows(const struct recording *recording, enum heap_measure measure,
			  bool by_stack)
{
	g_autoptr(GHashTable) slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct group));

	for (guint index = 0; index < recording->trace.tables[TABLE_HEAP]->len; index++) {
		const struct heap_row *row = row_at(recording, index);
		struct heap_amount amount = heap_amount_of(row, measure);

		if (!amount.count && !amount.bytes)
			continue;

		guint slot = key_number_take(slots, key_of(row, by_stack));

		if (slot == groups->len)
			g_array_append_vals(groups, &(struct group){ .row = index }, 1);

		struct group *group = &g_array_index(groups, struct group, slot);

		group->bytes = summary_sum(group->bytes, amount.bytes);
		group->count = summary_sum(group->count, amount.count);
		group->aged_bytes += (double)row->live_bytes * (double)row->mean_age_ns;
		group->oldest_age_ns = MAX(group->oldest_age_ns, row->oldest_age_ns);
		group->rises = MAX(group->rises, row->rises);
		group->last_rise_ns = MAX(group->last_rise_ns, row->last_rise_ns);
	}
	return summary_sorted(groups, offsetof(struct group, bytes));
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
	static const char *const with_age[] = { "bytes", "blocks", "mean age", "oldest",
						"type",	 "name",   "file",     NULL };
	static const char *const plain[] = { "bytes", "blocks", "type", "name", "file", NULL };
	const struct recording *recording = builder->recording;
	enum heap_measure measure =
		grouping == BY_GROWTH ? HEAP_LIVE_BYTES : heap_measure_of(recording);
	g_autoptr(GArray) groups = group_rows(recording, measure, grouping != BY_OPERATION);
	char *title = grouping == BY_GROWTH
			      ? g_strdup("Stacks whose live bytes kept reaching new highs")
			      : g_strdup_printf("%s, by %s", what[measure],
						grouping == BY_STACK ? "stack" : "operation");
	struct summary_table *summary = summary_begin(
		builder, ids[grouping], title, measure == HEAP_LIVE_BYTES ? with_age : plain,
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
		table_add_text(summary->table, row->type);
		table_add_text(summary->table, row->name);
		table_add_text(summary->table, row->file);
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
		g_autofree char *key = key_of(row, false);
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
	g_autofree char *key = key_of(row_at(recording, row), false);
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
