#include "recording/store/schema.h"

#include <glib.h>

/*
 * A change that an earlier release would misread needs a new SCHEMA_VERSION, a way for
 * read.c to read the old one (see version_1.c), and a fixture in tests/recordings.
 * A released view keeps exactly its columns, since scripts read them by position. New facts go
 * in new views.
 */
/* clang-format off */
const char schema_sql[] =
"PRAGMA application_id = " G_STRINGIFY(SCHEMA_APPLICATION_ID) ";"
"PRAGMA user_version = " G_STRINGIFY(SCHEMA_VERSION) ";"

"CREATE TABLE _about (key TEXT UNIQUE, value);"
"CREATE TABLE _runtimes (name TEXT UNIQUE);"
"CREATE TABLE _notes (note TEXT);"
"CREATE TABLE _losses (reason TEXT, remedy TEXT, effect INT, count INT, code TEXT UNIQUE);"
"CREATE TABLE _threads (id INTEGER PRIMARY KEY, name TEXT, pid INT, tid INT);"
"CREATE TABLE _frames (id INTEGER PRIMARY KEY, kind TEXT, flags INT, name TEXT, file TEXT,"
"  path TEXT, module TEXT, address INT, offset INT, line INT, inlined_in INT, mapping INT);"
"CREATE TABLE _builtins (frame INTEGER PRIMARY KEY, name TEXT);"
"CREATE TABLE _stacks (id INTEGER PRIMARY KEY, caller INT, frame INT);"
"CREATE TABLE _samples (slice INT, thread INT, stack INT, count INT);"
/* Only a text that has lines left out has a digest. */
"CREATE TABLE _sources (path TEXT, changed INT, text TEXT, whole_digest INT);"
"CREATE TABLE _file_titles (path TEXT UNIQUE, title TEXT);"
"CREATE TABLE _weights (low INT, count INT, sum INT);"
/* Derived, because a query over the stacks would take far too long. */
"CREATE TABLE _functions (id INTEGER PRIMARY KEY, kind TEXT, name TEXT, file TEXT, self INT,"
"  total INT);"
"CREATE TABLE _own_lines (id INTEGER PRIMARY KEY, file TEXT, line INT, function TEXT, self INT,"
"  total INT, calls_into TEXT);"
/* Derived too: for each sampled stack that has a waker, the part before its marker. */
"CREATE TABLE _waiters (whole INTEGER PRIMARY KEY, own INT);"

"CREATE VIEW about AS SELECT key, value FROM _about WHERE key NOT LIKE 'view.%'"
"  UNION ALL SELECT 'runtimes', group_concat(name, ', ') FROM _runtimes"
"  UNION ALL SELECT 'rate_hz', round(1e9 / value, 3) FROM _about WHERE key = 'period_ns';"
"CREATE VIEW functions AS SELECT kind, name AS function, file, self, total FROM _functions"
"  WHERE total ORDER BY self DESC, total DESC, name, file;"
"CREATE VIEW own_lines AS SELECT file, nullif(line, 0) AS line, function, self, total, calls_into"
"  FROM _own_lines WHERE total ORDER BY self DESC, total DESC, file, line, function;"
"CREATE VIEW losses AS SELECT reason, count FROM _losses;"
"CREATE VIEW notes AS SELECT note FROM _notes;"
"CREATE VIEW weights AS SELECT low AS bucket, count, sum FROM _weights;"
"CREATE VIEW samples AS SELECT"
"  slice * (SELECT value FROM _about WHERE key = 'slice_ns') AS time_ns, pid, tid,"
"  name AS thread, stack, count FROM _samples CROSS JOIN _threads ON _threads.id = _samples.thread;"
"CREATE VIEW waiters AS SELECT whole AS stack, own AS waiter_stack FROM _waiters;"
"CREATE VIEW stacks AS SELECT _stacks.id AS stack, caller, kind, name AS function,"
"  coalesce(file, module) AS file, nullif(line, 0) AS line"
"  FROM _stacks CROSS JOIN _frames ON _frames.id = frame;"

/* What frames, threads and samples refer to. Ids count from 1, and 0 stands for none. */
"CREATE TABLE _languages (name TEXT, title TEXT, color TEXT, lock_name TEXT);"
"CREATE TABLE _mappings (id INTEGER PRIMARY KEY, path TEXT, build_id TEXT, start_address INT,"
"  end_address INT, file_offset INT);"
"CREATE TABLE _processes (id INTEGER PRIMARY KEY, pid INT, start_ns INT, name TEXT,"
"  container_id TEXT, service TEXT);"
"CREATE TABLE _tasks (id INTEGER PRIMARY KEY, name TEXT, kind TEXT, runtime_id INT);"
"CREATE TABLE _tags (tag_set INT, name TEXT, value TEXT);"
"CREATE TABLE _thread_details (thread INTEGER PRIMARY KEY, process INT, script_name TEXT);"
/* Only samples with tags or a task have a row. `sample` counts from 0. */
"CREATE TABLE _sample_details (sample INTEGER PRIMARY KEY, tag_set INT, task INT);"

"CREATE VIEW processes AS SELECT pid, nullif(start_ns, 0) AS start_boot_ns, name, container_id,"
"  service FROM _processes;"
"CREATE VIEW mappings AS SELECT path, build_id, start_address, end_address, file_offset"
"  FROM _mappings;"
"CREATE VIEW thread_names AS SELECT DISTINCT * FROM (SELECT pid, tid, name, script_name"
"  FROM _threads LEFT JOIN _thread_details ON thread = id"
"  UNION ALL SELECT pid, tid, name, script_name FROM _lives);"

/* The parts of a row of `_samples`, which counts from 0, by enum scheduling. */
"CREATE TABLE _sample_states (sample INT, scheduling INT, count INT);"
"CREATE TABLE _awaited (wait INTEGER PRIMARY KEY, awaited INT);"
/* Derived, when capture ends. */
"CREATE TABLE _thread_states (pid INT, tid INT, thread TEXT, state TEXT, idle INT, time_ns INT);"

"CREATE VIEW thread_states AS SELECT pid, tid, thread, state, idle, time_ns FROM _thread_states;"

/* A timeline. */
"CREATE TABLE _intervals (time_ns INT, length_ns INT, pid INT, running_ns INT, io_ns INT,"
"  virtual_bytes INT, data_bytes INT, rss_bytes INT, read_bytes INT, write_bytes INT, threads INT);"
"CREATE TABLE _lives (id INTEGER PRIMARY KEY, pid INT, tid INT, name TEXT, entry TEXT,"
"  start_ns INT, end_ns INT, running INT, runnable INT, io INT, gil INT, sleeping INT,"
"  script_name TEXT);"
"CREATE TABLE _spans (life INT, start_ns INT, running INT, runnable INT, io INT, gil INT,"
"  sleeping INT);"
"CREATE TABLE _waits (life INT, start_ns INT, woken_ns INT, end_ns INT, activity TEXT, stack INT,"
"  waker TEXT, waker_tid INT, waker_stack INT);"

"CREATE VIEW intervals AS SELECT time_ns, pid, round(100.0 * running_ns / length_ns, 1) AS cpu_pct,"
"  round(100.0 * io_ns / length_ns, 1) AS io_pct, virtual_bytes, data_bytes, rss_bytes, read_bytes,"
"  write_bytes, threads, length_ns FROM _intervals;"
"CREATE VIEW threads AS SELECT pid, tid, name, entry, start_ns, end_ns, running AS running_ns,"
"  runnable AS runnable_ns, io AS io_ns, gil AS gil_ns, sleeping AS sleeping_ns FROM _lives;"
"CREATE VIEW waits AS SELECT pid, tid, _waits.start_ns, woken_ns, _waits.end_ns, activity AS state,"
"  stack, waker, nullif(waker_tid, 0) AS waker_tid, nullif(waker_stack, 0) AS waker_stack"
"  FROM _waits CROSS JOIN _lives ON id = life;"

/* A trace. The columns after the id are those of trace_layouts. */
"CREATE TABLE _calls (id INTEGER PRIMARY KEY, frame INT, calls INT, total_ns INT, self_ns INT,"
"  max_ns INT, unfinished INT, earlier_self_ns INT);"
"CREATE TABLE _callers (id INTEGER PRIMARY KEY, frame INT, caller INT, calls INT, self_ns INT);"
"CREATE TABLE _latencies (id INTEGER PRIMARY KEY, frame INT, low_ns INT, calls INT);"
"CREATE TABLE _lines (id INTEGER PRIMARY KEY, frame INT, hits INT, total_ns INT, function TEXT);"
"CREATE TABLE _sites (id INTEGER PRIMARY KEY, class TEXT, frame INT, created INT, freed INT);"
"CREATE TABLE _collections (id INTEGER PRIMARY KEY, pid INT, tid INT, start_ns INT, pause_ns INT,"
"  generation INT, collected INT, stack INT);"
"CREATE TABLE _causes (stack INTEGER PRIMARY KEY, cause TEXT);"
"CREATE TABLE _imports (id INTEGER PRIMARY KEY, module TEXT, pid INT, tid INT, start_ns INT,"
"  total_ns INT, self_ns INT, depth INT, failed INT, unfinished INT);"
"CREATE TABLE _slices (id INTEGER PRIMARY KEY, pid INT, tid INT, start_ns INT, length_ns INT,"
"  fiber INT, stack INT, unfinished INT);"
"CREATE TABLE _steps (id INTEGER PRIMARY KEY, pid INT, tid INT, time_ns INT, length_ns INT,"
"  frame INT, depth INT, lost INT);"

#define FUNCTION "f.name AS function, f.file, nullif(f.line, 0) AS line"
"CREATE VIEW calls AS SELECT " FUNCTION ", calls, total_ns, self_ns, max_ns"
"  FROM _calls CROSS JOIN _frames f ON f.id = frame ORDER BY self_ns DESC, calls DESC, 1, 2, 3;"
"CREATE VIEW unfinished_calls AS SELECT " FUNCTION ", unfinished FROM _calls"
"  CROSS JOIN _frames f ON f.id = frame WHERE unfinished ORDER BY 4 DESC, 1, 2, 3;"
"CREATE VIEW earlier_calls AS SELECT " FUNCTION ", earlier_self_ns FROM _calls"
"  CROSS JOIN _frames f ON f.id = frame WHERE earlier_self_ns ORDER BY 4 DESC, 1, 2, 3;"
"CREATE VIEW callers AS SELECT " FUNCTION ", c.name AS caller, c.file AS caller_file,"
"  nullif(c.line, 0) AS caller_line, calls, self_ns FROM _callers CROSS JOIN _frames f"
"  ON f.id = frame LEFT JOIN _frames c ON c.id = caller ORDER BY 1, 2, 3, calls DESC;"
"CREATE VIEW latencies AS SELECT " FUNCTION ", low_ns AS bucket_ns, calls"
"  FROM _latencies CROSS JOIN _frames f ON f.id = frame ORDER BY 1, 2, 3, 4;"
"CREATE VIEW lines AS SELECT file, line, hits, total_ns"
"  FROM _lines CROSS JOIN _frames f ON f.id = frame ORDER BY total_ns DESC, 1, 2;"
"CREATE VIEW gcs AS SELECT pid, tid, start_ns, pause_ns, generation, collected, cause, stack"
"  FROM _collections LEFT JOIN _causes USING (stack) ORDER BY start_ns;"
"CREATE VIEW objects AS SELECT class, sum(created) AS created, sum(freed) AS freed FROM _sites"
"  GROUP BY class ORDER BY 2 DESC, 1;"
"CREATE VIEW object_sites AS SELECT class, " FUNCTION ", created, freed"
"  FROM _sites LEFT JOIN _frames f ON f.id = frame ORDER BY created DESC, 1, 2, 3, 4;"
#define IMPORTS "SELECT module, start_ns, total_ns, self_ns, pid, tid, depth, failed FROM _imports"
"CREATE VIEW imports AS " IMPORTS " ORDER BY start_ns, depth;"
"CREATE VIEW unfinished_imports AS " IMPORTS " WHERE unfinished ORDER BY start_ns, depth;"
#define SLICES "SELECT " FUNCTION ", pid, tid, start_ns, length_ns AS duration_ns, stack" \
	" FROM _slices CROSS JOIN _stacks s ON s.id = stack CROSS JOIN _frames f ON f.id = s.frame"
"CREATE VIEW slices AS " SLICES " ORDER BY length_ns DESC;"
"CREATE VIEW unfinished_slices AS " SLICES " WHERE unfinished ORDER BY length_ns DESC;"
"CREATE VIEW flow AS SELECT time_ns, pid, tid, depth,"
"  iif(length_ns IS NULL, 'entry', 'return') AS event, " FUNCTION ", length_ns AS duration_ns,"
"  lost AS lost_before FROM _steps CROSS JOIN _frames f ON f.id = frame ORDER BY _steps.id;"

/* Allocations. The unit says which of the three measures was asked for: see heap.c. */
"CREATE TABLE _heap (id INTEGER PRIMARY KEY, pid INT, thread TEXT, file TEXT, type TEXT, name TEXT,"
"  bucket INT, allocated_count INT, allocated_bytes INT, live_count INT, live_bytes INT,"
"  peak_count INT, peak_bytes INT, mean_age_ns INT, oldest_age_ns INT, rises INT,"
"  last_rise_ns INT, stack INT, script_name TEXT);"
"CREATE TABLE _memory (id INTEGER PRIMARY KEY, time_ns INT, live_bytes INT, rss_bytes INT);"

#define MEASURED(what) "sum(CASE (SELECT value FROM _about WHERE key = 'unit')" \
	" WHEN 'inuse_space bytes' THEN live_" what " WHEN 'peak_space bytes' THEN peak_" what \
	" ELSE allocated_" what " END) AS " what
"CREATE VIEW allocations AS SELECT * FROM (SELECT file, type, name, bucket,"
"  " MEASURED("count") ", " MEASURED("bytes") " FROM _heap GROUP BY 1, 2, 3, 4) WHERE count OR bytes"
"  ORDER BY sum(bytes) OVER (PARTITION BY file, type, name) DESC, 1, 2, 3, 4;"
"CREATE VIEW allocation_stacks AS SELECT file, type, name, bucket, pid, thread, stack,"
"  allocated_count, allocated_bytes, live_count, live_bytes, peak_count, peak_bytes, mean_age_ns,"
"  oldest_age_ns FROM _heap;"
"CREATE VIEW memory AS SELECT time_ns, live_bytes, rss_bytes FROM _memory;";

const struct schema_view schema_views[] = {
	{ "functions" }, { "losses" }, { "notes" }, { "about" }, { "samples", true },
	{ "stacks", true }, { "weights" }, { "intervals" }, { "threads" }, { "waits", true },
	{ "calls", true }, { "callers", true }, { "latencies", true }, { "lines", true },
	{ "gcs", true }, { "objects", true }, { "object_sites", true }, { "imports", true },
	{ "slices", true }, { "flow", true }, { "allocations", true },
	{ "allocation_stacks", true }, { "memory", true }, { "waiters", true },
	{ "unfinished_calls", true }, { "unfinished_slices", true }, { "unfinished_imports", true },
	{ "earlier_calls", true }, { "processes", true }, { "mappings", true },
	{ "thread_names", true }, { "thread_states", true }, { "own_lines" }, { 0 },
};
/* clang-format on */

const struct schema_view *schema_find_view(const char *name)
{
	for (const struct schema_view *view = schema_views; view->name; view++)
		if (g_str_equal(name, view->name))
			return view;
	return NULL;
}
