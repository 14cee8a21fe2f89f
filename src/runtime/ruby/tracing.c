/* What `trace` must know about Ruby: what its hooks cost, and its USDT probes. */
#include "runtime/ruby/ruby.h"

enum warning {
	WARNING_LASTING,
	WARNING_RECOMPILING,
	WARNING_OVERFLOW,
};

#define LASTING_COST "up to about 2 times slower, or 11 times with YJIT"

const char ruby_overflow_caution[] =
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

static void note_blind_spots(const struct hook_request *request, struct hook_cautions *cautions)
{
	if (request->counted & (TRACE_CALLS | TRACE_FLOW))
		cautions->notes[0] =
			"With --only, Ruby's built-in methods are not counted, and their "
			"time is their caller's own. --c-methods counts them.";
	cautions->notes[1] =
		"With --only, Ruby code is missed if the handler of another TracePoint "
		"loads it. So may be a method that is chosen by its class, if a def "
		"outside that class adds it during the trace.";
}

void ruby_list_cautions(const struct hook_request *request, struct hook_cautions *cautions)
{
	if (!g_str_has_prefix(request->build, "Ruby "))
		return;

	bool hooks_code = request->hooked & TRACE_STACK_KINDS;
	/* Including methods written in C takes a global hook. */
	bool is_targeted = hooks_code && request->has_only && !(request->hooked & TRACE_C_METHODS);
	/* Any thread hook invalidates JIT code in 3.1; in 3.2, the one that guards --gc does. */
	bool recompiles =
		is_targeted || request->hooked & TRACE_IMPORTS ||
		g_str_has_prefix(request->build, "Ruby 3.1.") ||
		(g_str_has_prefix(request->build, "Ruby 3.2.") && request->hooked & TRACE_GC);

	if (hooks_code && !is_targeted)
		cautions->warnings[WARNING_LASTING] =
			request->is_injected ? lasting_when_injected : lasting_when_launched;
	else if (recompiles && request->is_injected)
		cautions->warnings[WARNING_RECOMPILING] = recompiling;
	if (hooks_code && !is_targeted && request->is_injected)
		cautions->final_note = "A Ruby process that is still running stays " LASTING_COST
				       ". Restart the worker to undo that.";
	if (request->hooked & TRACE_OBJECTS && g_str_has_prefix(request->build, "Ruby 3."))
		cautions->warnings[WARNING_OVERFLOW] = ruby_overflow_caution;
	if (is_targeted)
		note_blind_spots(request, cautions);
}

/* There are probes for methods too, but they are silent without a TracePoint. */
static const struct usdt_group groups[] = {
	{ TRACE_GC,
	  { { "gc__mark__begin", PROBE_MARKING, .takes_stack = true },
	    { "gc__mark__end", PROBE_PHASE_END },
	    { "gc__sweep__begin", PROBE_SWEEPING },
	    { "gc__sweep__end", PROBE_PHASE_END } },
	  "Ruby's own probes tell neither a collection's generation nor what it freed, and leave "
	  "out the later steps of incremental marking. --inject tells all." },
	{ TRACE_OBJECTS, { { "object__create", PROBE_CREATED_AT, 2, true } } },
	{ 0 },
};

static const struct usdt_signature signatures[] = {
	{ "method__entry method__return cmethod__entry cmethod__return",
	  "char *class, char *method, char *file, int line" },
	{ "object__create raise", "char *class, char *file, int line" },
	{ "array__create hash__create string__create", "long size, char *file, int line" },
	{ "require__entry require__return load__entry load__return find__require__entry "
	  "find__require__return",
	  "char *name, char *file, int line" },
	{ 0 },
};

const struct usdt_provider ruby_usdt = {
	.name = "ruby",
	.groups = groups,
	.signatures = signatures,
	.shm_notes = NOTE_NO_FREES,
};
