/* The sheets of allocations: by operation, by stack, and the stacks that keep growing. */
#include "format/summary_tables/summary_tables_private.h"
#include "recording/heap.h"

/* It has reached a new high so often, and lately. */
#define GROWING_RISES 4
#define LATELY 0.7

struct group {
	int64_t bytes, count;
	int64_t oldest_age_ns, rises, last_rise_ns;
	double aged_bytes;
	guint row; /* one of its own */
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

/* The largest first. */
static GArray *group_rows(const struct recording *recording, enum heap_measure measure,
			  bool by_stack)
{
	g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct group));

	for (guint index = 0; index < recording->trace.tables[TABLE_HEAP]->len; index++) {
		const struct heap_row *row = row_at(recording, index);
		struct heap_amount amount = heap_amount_of(row, measure);

		if (!amount.count && !amount.bytes)
			continue;

		char *key = key_of(row, by_stack);
		guint place =
			GPOINTER_TO_UINT(g_hash_table_lookup(places, key))
				?: g_array_append_vals(groups, &(struct group){ .row = index }, 1)
					   ->len;
		struct group *group = &g_array_index(groups, struct group, place - 1);

		g_hash_table_insert(places, key, GUINT_TO_POINTER(place));
		group->bytes = sheets_sum(group->bytes, amount.bytes);
		group->count = sheets_sum(group->count, amount.count);
		group->aged_bytes += (double)row->live_bytes * (double)row->mean_age_ns;
		group->oldest_age_ns = MAX(group->oldest_age_ns, row->oldest_age_ns);
		group->rises = MAX(group->rises, row->rises);
		group->last_rise_ns = MAX(group->last_rise_ns, row->last_rise_ns);
	}
	return sheets_sorted(groups, offsetof(struct group, bytes));
}

static bool is_growing(const struct recording *recording, const struct group *group)
{
	return group->rises >= GROWING_RISES &&
	       (double)group->last_rise_ns >= LATELY * (double)recording->metadata.duration_ns;
}

static void add_sheet(struct sheets *sheets, enum heap_sheet grouping)
{
	static const char *const ids[] = { "Operations", "Stacks", "Growing" };
	static const char *const what[HEAP_MEASURES] = { "Allocated", "Live at the end",
							 "Held at the peak" };
	static const char *const with_age[] = { "bytes", "blocks", "mean age", "oldest",
						"type",	 "name",   "file",     NULL };
	static const char *const plain[] = { "bytes", "blocks", "type", "name", "file", NULL };
	const struct recording *recording = sheets->recording;
	enum heap_measure measure =
		grouping == SHEET_GROWING ? HEAP_LIVE_BYTES : heap_measure_of(recording);
	g_autoptr(GArray) groups = group_rows(recording, measure, grouping != SHEET_OPERATIONS);
	char *title = grouping == SHEET_GROWING
			      ? g_strdup("Stacks whose live bytes kept reaching new highs")
			      : g_strdup_printf("%s, by %s", what[measure],
						grouping == SHEET_STACKS ? "stack" : "operation");
	struct sheet *sheet = sheets_begin(
		sheets, ids[grouping], title, measure == HEAP_LIVE_BYTES ? with_age : plain,
		grouping == SHEET_OPERATIONS ? DETAIL_SIZES : DETAIL_STACK);

	for (guint index = 0; index < groups->len; index++) {
		const struct group *group = &g_array_index(groups, struct group, index);
		const struct heap_row *row = row_at(recording, group->row);

		if ((grouping == SHEET_GROWING && !is_growing(recording, group)) ||
		    !sheets_add_row(sheets, sheet,
				    grouping == SHEET_OPERATIONS ? group->row : row->stack))
			continue;
		table_add_bytes(sheet->table, group->bytes);
		table_add_integer(sheet->table, group->count);
		if (measure == HEAP_LIVE_BYTES) {
			table_add_duration(
				sheet->table,
				(int64_t)MIN(group->aged_bytes / (double)MAX(group->bytes, 1),
					     (double)group->oldest_age_ns));
			table_add_duration(sheet->table, group->oldest_age_ns);
		}
		table_add_text(sheet->table, row->type);
		table_add_text(sheet->table, row->name);
		table_add_text(sheet->table, row->file);
	}
}

void sheets_add_heap(struct sheets *sheets)
{
	for (enum heap_sheet grouping = SHEET_OPERATIONS; grouping <= SHEET_GROWING; grouping++)
		add_sheet(sheets, grouping);
}

struct heap_sizes {
	const struct recording *recording;
	GHashTable *buckets; /* by operation: a struct heap_amount for each bit */
};

#define BUCKETS 65

struct heap_sizes *heap_sizes_new(const struct recording *recording)
{
	struct heap_sizes sizes = { recording, g_hash_table_new_full(g_str_hash, g_str_equal,
								     g_free, g_free) };

	for (guint index = 0; index < recording->trace.tables[TABLE_HEAP]->len; index++) {
		const struct heap_row *row = row_at(recording, index);
		struct heap_amount amount = heap_amount_of(row, heap_measure_of(recording));
		g_autofree char *key = key_of(row, false);
		struct heap_amount *buckets = g_hash_table_lookup(sizes.buckets, key);

		if (!buckets)
			g_hash_table_insert(sizes.buckets, g_steal_pointer(&key),
					    buckets = g_new0(struct heap_amount, BUCKETS));
		buckets += row->bucket ? g_bit_storage(row->bucket) : 0;
		*buckets = (struct heap_amount){ sheets_sum(buckets->count, amount.count),
						 sheets_sum(buckets->bytes, amount.bytes) };
	}
	return g_memdup2(&sizes, sizeof(sizes));
}

void heap_sizes_free(struct heap_sizes *sizes)
{
	g_hash_table_unref(sizes->buckets);
	g_free(sizes);
}

struct table *heap_sizes_table(const struct heap_sizes *sizes, uint32_t row)
{
	static const char *const columns[] = { "from", "to", "blocks", "bytes", NULL };
	g_autofree char *key = key_of(row_at(sizes->recording, row), false);
	const struct heap_amount *buckets = g_hash_table_lookup(sizes->buckets, key);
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
