/* How Python appears in recordings, and in the files of other profilers. */
#include "recording/text/loss_wording.h"
#include "recording/trace_losses.h"
#include "runtime/languages.h"
#include "runtime/python/builtins/cython.h"
#include "runtime/python/python.h"
#include "runtime/python/templates.h"
#include "runtime/python/waits.h"

#define SLOT_REMEDY "Trace it without the profiler, debugger or coverage tool."

/* "<string>", "<frozen importlib._bootstrap>", and a script's own file of any name. */
static bool is_likely_python(const char *name, const char *file)
{
	return (file && file[0] == '<') || g_str_equal(name, "<module>");
}

static const struct frame_pattern spellings[] = {
	/* Ours and py-spy's, without a line. */
	{ "^(?<name>.+) \\((?<file>.+\\.py)\\)$" },
	/* Austin's. */
	{ "^(?<file>.+\\.py|<.+>):(?<name>[^:]+):(?<line>\\d{1,9})$" },
	{ "^(?<file>/[^:]+):(?<name>[^:]+):(?<line>\\d{1,9})$", DIALECT_AUSTIN },
	{ 0 },
};

static const struct foreign_format foreign_formats[] = {
	{ "^MOJ[\\x01-\\x09]", "in Austin's binary format, MOJO",
	  "Convert it with mojo2austin of austin-python: mojo2austin FILE austin.txt" },
	{ "^memray\\x00|^\\x04\\x22\\x4d\\x18.{0,24}memray", "a capture of memray",
	  "Render it with memray: memray flamegraph FILE" },
	{ "^[\\xfb{][\\xa9)]\\x03.*\\x00",
	  "a profile of Python's cProfile, which has no whole stacks",
	  "Read it with Python: python3 -m pstats FILE" },
	{ 0 },
};

static const struct import_hints import_hints = {
	.file_suffixes = (const char *const[]){ ".py", ".pyx", ".pyw", NULL },
	.is_likely_own = is_likely_python,
	.frame_marks = (const char *const[]){ ".py", NULL },
	.spellings = spellings,
	.perf_prefix = "py::", /* of -X perf: "py::Cart.total:/app/cart.py" */
	.dialect = DIALECT_AUSTIN,
	.foreign_formats = foreign_formats,
};

static const struct loss trace_losses[TRACE_LOSSES] = {
	[SHM_LOST_PROFILE_SLOT] = { "profile_hook_taken",
				    "times that a thread's profile hook (sys.setprofile) was taken "
				    "by the program, so that its calls are missing meanwhile",
				    SLOT_REMEDY },
	[SHM_LOST_TRACE_SLOT] = { "trace_hook_taken",
				  "times that a thread's trace hook (sys.settrace) was taken by "
				  "the program, so that its lines are missing meanwhile",
				  SLOT_REMEDY },
	[SHM_LOST_TOOL_SLOT] = { "tool_ids_taken",
				 "times that the program had every tool id of sys.monitoring, so "
				 "that its calls and lines are missing meanwhile",
				 "Trace it without one of those tools." },
	[SHM_LOST_OBJECT_SLOT] = { "object_hook_taken",
				   "times that the hook for objects was taken by the program, so "
				   "that some are missing",
				   "Trace it without tracemalloc." },
	[SHM_LOST_ALLOCATOR] = { "allocator_hook_removed",
				 "times that the program removed our hook on Python's allocator "
				 "with its own, so that some small blocks are missing",
				 "Run it without the other memory profiler." },
	[SHM_LOST_GC_SLOT] = { "gc_callback_removed",
			       "processes whose later collections are missing, because they "
			       "emptied gc.callbacks" },
	[TRACE_LOSS_NEVER_HOOKED] = { "python_never_hooked",
				      "processes never hooked, because they ran "
				      "no Python code meanwhile" },
};

static const struct loss_wording loss_wordings[] = {
	{ "profile_hook_taken",
	  "The program took over a thread's sys.setprofile hook {once|# times}, so some calls are "
	  "missing.",
	  WEIGHT_MAJOR },
	{ "trace_hook_taken",
	  "The program took over a thread's sys.settrace hook {once|# times}, so some lines are "
	  "missing.",
	  WEIGHT_MAJOR },
	{ "tool_ids_taken",
	  "The program held every tool id of sys.monitoring {once|# times}, so some calls and "
	  "lines are missing.",
	  WEIGHT_MAJOR },
	{ "object_hook_taken",
	  "The program took over the hook for new objects {once|# times}, so some objects are "
	  "missing.",
	  WEIGHT_MAJOR },
	{ "allocator_hook_removed",
	  "The program removed transect's hook on Python's allocator {once|# times}, so some small "
	  "blocks are missing.",
	  WEIGHT_MAJOR },
	{ "gc_callback_removed",
	  "# {process|processes} emptied gc.callbacks, so later collections are missing.",
	  WEIGHT_MAJOR },
	{ "python_never_hooked",
	  "# {process was|processes were} not traced, because {it|they} ran no Python code during "
	  "the capture.",
	  WEIGHT_MAJOR },
	{ 0 },
};

static const struct trace_note trace_notes[] = {
	{ NOTE_CLASSES_ONLY, "Before Python 3.13, only instances of Python classes are counted, "
			     "and none of built-in or extension types." },
	{ NOTE_BUILT_INS_ROUGH, "Counts of Python's built-in types are not exact: it reuses some "
				"objects in place, and makes others for the hooks." },
	{ 0 },
};

static const struct trace_texts trace_texts = {
	.runtime_prefix = "CPython ",
	.losses = trace_losses,
	.wordings = loss_wordings,
	.notes = trace_notes,
};

const struct language python_language = {
	.name = "python",
	.title = "Python",
	.color = "#7caff8",
	.lock_name = "GIL",
	.import_hints = &import_hints,
	.trace_texts = &trace_texts,
	.wait_rules = &python_wait_rules,
	.package_of = python_package_of,
	.correct_frame = python_correct_frame,
	.demangle = cython_demangle,
	.role_of = python_role_of,
};
