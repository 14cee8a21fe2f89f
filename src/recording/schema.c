#include "recording/schema.h"

#include <glib.h>

/*
 * A change that an earlier release would misread needs a new SCHEMA_VERSION, a way for
 * store_read.c to read the old one, and a fixture in tests/recordings.
 */
const char schema_sql[] = "PRAGMA application_id = " G_STRINGIFY(
	SCHEMA_APPLICATION_ID) ";"
			       "PRAGMA user_version = " G_STRINGIFY(
				       SCHEMA_VERSION) ";"

						       "CREATE TABLE _about (key TEXT UNIQUE, "
						       "value);"
						       "CREATE TABLE _runtimes (name TEXT UNIQUE);"
						       "CREATE TABLE _losses (reason TEXT UNIQUE, "
						       "remedy TEXT, effect INT, count INT);"
						       "CREATE TABLE _threads (id INTEGER PRIMARY "
						       "KEY, name TEXT, pid INT, tid INT);"
						       "CREATE TABLE _frames (id INTEGER PRIMARY "
						       "KEY, kind TEXT, flags INT, name TEXT, file "
						       "TEXT,"
						       " path TEXT, module TEXT, address INT, "
						       "offset INT, line INT, inlined_in INT);"
						       "CREATE TABLE _stacks (id INTEGER PRIMARY "
						       "KEY, caller INT, frame INT);"
						       "CREATE TABLE _samples (slice INT, thread "
						       "INT, stack INT, count INT);"
						       "CREATE TABLE _sources (path TEXT, changed "
						       "INT, text TEXT);"
						       "CREATE TABLE _weights (low INT, count INT, sum INT);"
	"CREATE TABLE _intervals (time_ns INT, length_ns INT, pid INT, running_ns INT, io_ns INT,"
	" virtual_bytes INT, data_bytes INT, rss_bytes INT, read_bytes INT, write_bytes INT, threads INT);"
	"CREATE TABLE _lives (id INTEGER PRIMARY KEY, pid INT, tid INT, name TEXT, entry TEXT,"
	" start_ns INT, end_ns INT, running INT, runnable INT, io INT, gil INT, sleeping INT);"
	"CREATE TABLE _spans (life INT, start_ns INT, running INT, runnable INT, io INT, gil INT,"
	" sleeping INT);"
	"CREATE TABLE _waits (life INT, start_ns INT, woken_ns INT, end_ns INT, activity TEXT,"
	" stack INT, waker TEXT, waker_tid INT, waker_stack INT);"
	/* Derived, because a query over the stacks
							  would take far too long. */
						       "CREATE TABLE _functions (id INTEGER "
						       "PRIMARY KEY, kind TEXT, name TEXT, file "
						       "TEXT,"
						       " self INT, total INT);"

						       "CREATE VIEW about AS SELECT key, value "
						       "FROM _about WHERE key NOT LIKE 'view.%'"
						       " UNION ALL SELECT 'runtimes', "
						       "group_concat(name, ', ') FROM _runtimes"
						       " UNION ALL SELECT 'rate_hz', round(1e9 / "
						       "value, 3) FROM _about WHERE key = "
						       "'period_ns';"
						       "CREATE VIEW functions AS SELECT kind, name "
						       "AS function, file, self, total FROM "
						       "_functions"
						       " WHERE total ORDER BY self DESC, total "
						       "DESC, name, file;"
						       "CREATE VIEW losses AS SELECT reason, count "
						       "FROM _losses;"
						       "CREATE VIEW weights AS SELECT low AS bucket, count, sum FROM _weights;"
	"CREATE VIEW intervals AS SELECT time_ns, pid,"
	" round(100.0 * running_ns / length_ns, 1) AS cpu_pct,"
	" round(100.0 * io_ns / length_ns, 1) AS io_pct, virtual_bytes, data_bytes, rss_bytes,"
	" read_bytes, write_bytes, threads, length_ns FROM _intervals;"
	"CREATE VIEW threads AS SELECT pid, tid, name, entry, start_ns, end_ns, running AS running_ns,"
	" runnable AS runnable_ns, io AS io_ns, gil AS gil_ns, sleeping AS sleeping_ns FROM _lives;"
	"CREATE VIEW waits AS SELECT pid, tid, _waits.start_ns, woken_ns, _waits.end_ns,"
	" activity AS state, stack, waker, nullif(waker_tid, 0) AS waker_tid,"
	" nullif(waker_stack, 0) AS waker_stack FROM _waits CROSS JOIN _lives ON id = life;"
	"CREATE VIEW samples AS SELECT"
						       " slice * (SELECT value FROM _about WHERE "
						       "key = 'slice_ns') AS time_ns,"
						       " pid, tid, name AS thread, stack, count"
						       " FROM _samples CROSS JOIN _threads ON "
						       "_threads.id = _samples.thread;"
						       "CREATE VIEW stacks AS SELECT _stacks.id AS "
						       "stack, caller, kind, name AS function,"
						       " coalesce(file, module) AS file, "
						       "nullif(line, 0) AS line"
						       " FROM _stacks CROSS JOIN _frames ON "
						       "_frames.id = frame;";

const struct schema_view schema_views[] = {
	{ "functions" }, { "losses" }, { "about" }, { "samples", true }, { "stacks", true }, { "weights" }, { "intervals" }, { "threads" }, { "waits", true }, { 0 },
};

const struct schema_view *schema_find_view(const char *name)
{
	for (const struct schema_view *view = schema_views; view->name; view++)
		if (g_str_equal(name, view->name))
			return view;
	return NULL;
}
