#include "recording/trace.h"

#include "recording/intern/keys.h"

#define FIRST_THRESHOLD_NS 100

const struct trace_layout trace_layouts[TRACE_TABLES] = {
	[TABLE_CALLS] = { "calls", "frame, calls, total_ns, self_ns, max_ns", "fnnnnnn", 1,
			  "unfinished, earlier_self_ns" },
	[TABLE_CALLERS] = { "callers", "frame, caller, calls, self_ns", "fFnn", 2 },
	[TABLE_LATENCIES] = { "latencies", "frame, low_ns, calls", "fnn", 2 },
	[TABLE_LINES] = { "lines", "frame, hits, total_ns", "fnnt", 1, "function" },
	[TABLE_SITES] = { "sites", "class, frame, created, freed", "tFnN", 2 },
	[TABLE_COLLECTIONS] = { "collections",
				"pid, tid, start_ns, pause_ns, generation, collected, stack",
				"nnnnNNs" },
	[TABLE_IMPORTS] = { "imports",
			    "module, pid, tid, start_ns, total_ns, self_ns, depth, failed",
			    "tnnnnnnnn", 0, "unfinished" },
	[TABLE_SLICES] = { "slices", "pid, tid, start_ns, length_ns, fiber, stack", "nnnnnsn", 0,
			   "unfinished" },
	[TABLE_STEPS] = { "steps", "pid, tid, time_ns, length_ns, frame, depth, lost", "nnnNfnn" },
	[TABLE_HEAP] = { "heap",
			 "pid, thread, file, type, name, bucket, allocated_count, allocated_bytes, "
			 "live_count, live_bytes, peak_count, peak_bytes, mean_age_ns, "
			 "oldest_age_ns, rises, last_rise_ns, stack",
			 "nttttnnnnnnnnnnnst", 0, "script_name" },
	[TABLE_MEMORY] = { "memory", "time_ns, live_bytes, rss_bytes", "nnn" },
};

struct key {
	int64_t cells[2];
};

DEFINE_KEY(cells, sizeof(struct key))

void trace_init(struct trace *trace)
{
	trace->is_stored = g_byte_array_new();
	for (enum trace_table table = 0; table < TRACE_TABLES; table++) {
		trace->tables[table] = g_array_new(
			false, true, strlen(trace_layouts[table].types) * sizeof(union trace_cell));
		trace->indexes[table] =
			g_hash_table_new_full(cells_hash, cells_equal, g_free, NULL);
	}
}

void trace_clear(struct trace *trace)
{
	g_byte_array_unref(trace->is_stored);
	for (enum trace_table table = 0; table < TRACE_TABLES; table++) {
		g_array_unref(trace->tables[table]);
		g_hash_table_unref(trace->indexes[table]);
	}
}

guint trace_find_row(struct trace *trace, enum trace_table table, const void *row)
{
	struct key key = { 0 };
	void *index;

	memcpy(&key, row, trace_layouts[table].key_columns * sizeof(union trace_cell));
	if (!g_hash_table_lookup_extended(trace->indexes[table], &key, NULL, &index)) {
		index = GUINT_TO_POINTER(trace->tables[table]->len);
		g_array_append_vals(trace->tables[table], row, 1);
		g_hash_table_insert(trace->indexes[table], g_memdup2(&key, sizeof(key)), index);
	}
	return GPOINTER_TO_UINT(index);
}

void trace_mark_dirty_from(struct trace *trace, enum trace_table table, guint index)
{
	trace->unchanged[table] = MIN(trace->unchanged[table], index);
}

void trace_revise(struct trace *trace, guint index)
{
	if (index < trace->is_stored->len)
		trace->is_stored->data[index] = false;
}

static void drop_slices(struct trace *trace, uint64_t min_ns)
{
	GArray *slices = trace->tables[TABLE_SLICES];
	guint kept = 0;

	for (guint index = 0; index < slices->len; index++) {
		const struct slice_row *slice = TRACE_ROW(trace, TABLE_SLICES, slice_row, index);

		if ((uint64_t)slice->length_ns >= min_ns)
			g_array_index(slices, struct slice_row, kept++) = *slice;
		else
			trace_mark_dirty_from(trace, TABLE_SLICES, index);
	}
	g_array_set_size(slices, kept);
}

uint64_t trace_drop_short_slices(struct trace *trace, uint64_t min_ns)
{
	drop_slices(trace, min_ns);
	while (trace->tables[TABLE_SLICES]->len > TRACE_SLICES_MAX) {
		min_ns = MAX(2 * min_ns, FIRST_THRESHOLD_NS);
		drop_slices(trace, min_ns);
	}
	return min_ns;
}
