/* The latency histogram and the callers of each traced function. */
#include "format/summary_tables/summary_tables_private.h"

struct function_details {
	const struct recording *recording;
	/* Sorted by descending frame id, and then by descending latency or number of calls. */
	GArray *latencies, *callers;
};

static GArray *sort_twice(const GArray *rows, size_t offset)
{
	g_autoptr(GArray) once = summary_sorted(rows, offset);

	return summary_sorted(once, 0);
}

struct function_details *function_details_new(const struct recording *recording)
{
	struct function_details details = {
		recording,
		sort_twice(recording->trace.tables[TABLE_LATENCIES],
			   offsetof(struct latency_row, low_ns)),
		sort_twice(recording->trace.tables[TABLE_CALLERS],
			   offsetof(struct caller_row, calls)),
	};

	return g_memdup2(&details, sizeof(details));
}

void function_details_free(struct function_details *details)
{
	g_array_unref(details->latencies);
	g_array_unref(details->callers);
	g_free(details);
}

/* Binary search for the first row whose frame id is at most `frame`. */
static guint first_at_most(GArray *rows, int64_t frame)
{
	guint low = 0, high = rows->len;

	while (low < high) {
		guint middle = (low + high) / 2;

		if (G_STRUCT_MEMBER(int64_t, rows->data,
				    (size_t)middle * g_array_get_element_size(rows)) > frame)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct table *function_details_latencies(const struct function_details *details, uint32_t frame)
{
	static const char *const columns[] = { "from", "to", "calls", NULL };
	struct table *table = table_new(columns);
	guint first = first_at_most(details->latencies, frame),
	      end = first_at_most(details->latencies, frame - 1LL);

	for (int64_t low_ns = -1; end > first;) {
		const struct latency_row *row =
			&g_array_index(details->latencies, struct latency_row, end - 1);

		low_ns = low_ns < 0 ? row->low_ns : MIN(MAX(2 * low_ns, 1), row->low_ns);
		table_add_duration(table, low_ns);
		table_add_duration(table, MAX(2 * low_ns, 1));
		table_add_integer(table, low_ns == row->low_ns ? row->calls : 0);
		end -= low_ns == row->low_ns;
	}
	return table;
}

struct table *function_details_callers(const struct function_details *details, uint32_t frame)
{
	static const char *const columns[] = { "calls", "self", "called by", NULL };
	struct table *table = table_new(columns);
	guint end = first_at_most(details->callers, frame - 1LL);

	for (guint index = first_at_most(details->callers, frame); index < end; index++) {
		const struct caller_row *row =
			&g_array_index(details->callers, struct caller_row, index);

		table_add_integer(table, row->calls);
		table_add_duration(table, row->self_ns);
		summary_add_frame(table, details->recording, row->caller);
	}
	return table;
}
