#include "mode/trace/cautions.h"

enum caution {
	CAUTION_LASTING = 1 << 0,
	CAUTION_RECOMPILING = 1 << 1,
	CAUTION_OVERFLOW = 1 << 2,
	CAUTION_NO_MEMORY = 1 << 3,
	CAUTION_RESTART = 1 << 4, /* the lasting cost is in a process that was already running */
};

#define LASTING_COST "up to about 2 times slower, or 11 times with YJIT"

const char caution_of_overflow[] =
	"up to Ruby 3.4, a hook for objects hangs a process whose machine stack overflows while it "
	"allocates\nThe hook comes off near a stack's end, unless that is reached with no "
	"allocation in the 32 KiB before.";

static const char lasting_when_injected[] =
	"tracing all of a Ruby process's code slows it for good: " LASTING_COST ", after the "
	"trace too\nRestart the worker afterwards. With --only, and no --c-methods, other code "
	"keeps its speed and nothing lasts.";

static const char lasting_when_launched[] =
	"a global hook slows all of Ruby's code until it exits, and keeps YJIT from compiling it\n"
	"With --only and --no-c-methods, other code keeps its speed.";

static const char recompiling[] =
	"setting these hooks makes YJIT compile again, and pauses a large Ruby process for tenths "
	"of a second, or seconds if much code is chosen\nWith --only, both happen at the end too. "
	"Nothing lasts.";

static const char no_memory[] =
	"while calls or lines are hooked, CPython 3.15 crashes in place of raising MemoryError if "
	"memory runs out at a function's first call\nIt does so under cProfile too. transect "
	"profile "
	"has no such risk.";

static void warn_once(struct trace_context *trace_context, enum caution caution,
		      const char *message)
{
	if (!(trace_context->cautions_given & caution))
		trace_context->options->target->notice(message);
	trace_context->cautions_given |= caution;
}

static void note_blind_spots(const struct trace_context *trace_context)
{
	if (trace_context->options->counted & (TRACE_CALLS | TRACE_FLOW))
		recording_add_note(
			trace_context->recording,
			"With --only, Ruby's built-in methods are not counted, and their "
			"time is their caller's own. --c-methods counts them.");
	recording_add_note(trace_context->recording,
			   "With --only, Ruby code is missed if the handler of another TracePoint "
			   "loads it. So may be a method that is chosen by its class, if a def "
			   "outside that class adds it during the trace.");
}

void cautions_give(struct trace_context *trace_context, const char *runtime, bool is_injected)
{
	const struct shim_options *options = trace_context->options;

	if (options->shim_path && options->hooked & TRACE_STACK_KINDS &&
	    g_str_has_prefix(runtime, "CPython 3.15"))
		warn_once(trace_context, CAUTION_NO_MEMORY, no_memory);
	if (!options->shim_path || !g_str_has_prefix(runtime, "Ruby "))
		return;

	bool hooks_code = options->hooked & TRACE_STACK_KINDS;
	bool is_targeted = hooks_code && options->only && !(options->hooked & TRACE_C_METHODS);
	/* In 3.1 any hook for threads drops compiled code, and in 3.2 the one that guards --gc. */
	bool recompiles = is_targeted || options->hooked & TRACE_IMPORTS ||
			  g_str_has_prefix(runtime, "Ruby 3.1.") ||
			  (g_str_has_prefix(runtime, "Ruby 3.2.") && options->hooked & TRACE_GC);

	if (hooks_code && !is_targeted)
		warn_once(trace_context, CAUTION_LASTING,
			  is_injected ? lasting_when_injected : lasting_when_launched);
	else if (recompiles && is_injected)
		warn_once(trace_context, CAUTION_RECOMPILING, recompiling);
	if (hooks_code && !is_targeted && is_injected)
		trace_context->cautions_given |= CAUTION_RESTART;
	if (options->hooked & TRACE_OBJECTS && g_str_has_prefix(runtime, "Ruby 3."))
		warn_once(trace_context, CAUTION_OVERFLOW, caution_of_overflow);
	if (is_targeted)
		note_blind_spots(trace_context);
}

void cautions_note_aftermath(const struct trace_context *trace_context)
{
	if (trace_context->cautions_given & CAUTION_RESTART)
		recording_add_note(trace_context->recording,
				   "A Ruby process that is still running stays " LASTING_COST
				   ". Restart the worker to undo that.");
}
