/* What `trace` must know about CPython: what its hooks risk, and its USDT probes. */
#include "runtime/python/python.h"

void python_list_cautions(const struct hook_request *request, struct hook_cautions *cautions)
{
	if (request->hooked & TRACE_STACK_KINDS && g_str_has_prefix(request->build, "CPython 3.15"))
		cautions->warnings[0] =
			"while calls or lines are hooked, CPython 3.15 crashes in place of raising "
			"MemoryError if memory runs out at a function's first call\n"
			"It does so under cProfile too. transect profile has no such risk.";
}

static const struct usdt_group groups[] = {
	/* In 3.11, function__entry fires only while `line` is attached. */
	{ TRACE_STACK_KINDS,
	  { USDT_ENTRY_AND_RETURN, USDT_PLACE("line", PROBE_LINE) },
	  "Python's own probes give bare names and no functions in C, tell a generator's "
	  "resumptions apart by line, and add microseconds to each line. --inject is better at all "
	  "four." },
	{ TRACE_GC, { USDT_COLLECTIONS } },
	{ TRACE_IMPORTS, { USDT_IMPORTS } },
	{ 0 },
};

static const struct usdt_signature signatures[] = {
	{ "audit", "char *event, void *arguments" },
	{ 0 },
};

const struct usdt_provider python_usdt = { .name = "python",
					   .groups = groups,
					   .signatures = signatures };
