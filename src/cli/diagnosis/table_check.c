#include "cli/diagnosis/table_check.h"

#include "recording/state/state.h"

struct origin {
	const char *tables; /* with spaces between them */
	const char *command; /* that fills them */
	bool (*can_have)(const struct recording *recording, const struct origin *origin);
	unsigned int traced_flags;
	enum trace_table rows;
	const char *instead; /* in a recording of samples; may be NULL */
};

/* A merge of several kinds has no kind, so its rows must be looked at too. */
static bool has_traced(const struct recording *recording, const struct origin *origin)
{
	return recording->metadata.traced_flags & origin->traced_flags ||
	       recording->trace.tables[origin->rows]->len;
}

static bool has_allocations(const struct recording *recording, const struct origin *origin)
{
	return recording_is(recording, RECORDING_ALLOC) || recording->trace.tables[TABLE_HEAP]->len;
}

static bool has_timeline(const struct recording *recording, const struct origin *origin)
{
	return recording_is(recording, RECORDING_TIMELINE) || recording->timeline.lifetimes->len;
}

static bool has_states(const struct recording *recording, const struct origin *origin)
{
	return state_applies_to(recording);
}

static bool has_waits(const struct recording *recording, const struct origin *origin)
{
	return has_states(recording, origin) || has_timeline(recording, origin);
}

static bool has_weights(const struct recording *recording, const struct origin *origin)
{
	return recording->weights->len ||
	       (recording->metadata.event && recording_unit(recording).kind == UNIT_OTHER);
}

static const struct origin origins[] = {
	{ "calls callers latencies unfinished_calls earlier_calls", "trace --calls", has_traced,
	  TRACED_CALLS, TABLE_CALLS, "functions" },
	{ "slices unfinished_slices", "trace --slower-than TIME", has_traced,
	  TRACED_CALLS | TRACED_SLOW_CALLS, TABLE_SLICES },
	{ "lines", "trace --lines", has_traced, TRACED_LINES, TABLE_LINES, "own_lines" },
	{ "gcs", "trace --gc", has_traced, TRACED_GC, TABLE_COLLECTIONS },
	{ "objects object_sites", "trace --objects", has_traced, TRACED_OBJECTS, TABLE_SITES },
	{ "imports unfinished_imports", "trace --imports", has_traced, TRACED_IMPORTS,
	  TABLE_IMPORTS },
	{ "flow", "trace --flow", has_traced, TRACED_FLOW, TABLE_STEPS },
	{ "allocations allocation_stacks memory", "alloc", has_allocations },
	{ "intervals waits", "timeline", has_timeline },
	{ "threads", "timeline", has_timeline, .instead = "thread_names" },
	{ "thread_states", "profile --wall", has_states },
	{ "waiters", "profile --wall --wakers", has_waits },
	{ "weights", "profile -e EVENT --weight argN", has_weights },
};

static const struct origin *find_origin(const char *table)
{
	for (size_t index = 0; index < G_N_ELEMENTS(origins); index++) {
		g_auto(GStrv) tables = g_strsplit(origins[index].tables, " ", -1);

		if (g_strv_contains((const char *const *)tables, table))
			return &origins[index];
	}
	return NULL;
}

void table_check_warn(const struct recording *recording, const char *table)
{
	const struct origin *origin = table ? find_origin(table) : NULL;

	if (!origin || origin->can_have(recording, origin))
		return;

	bool is_of_threads = origin->can_have == has_timeline && has_states(recording, origin);
	const char *instead = is_of_threads ? "thread_states" : origin->instead;
	g_autofree char *remedy =
		instead ? g_strdup_printf("\nThe nearest here is --table %s.", instead) : NULL;

	g_message("the table '%s' is empty, since only transect %s fills it%s", table,
		  origin->command, remedy ?: "");
}
