#include "runtime/usdt.h"

static const struct usdt_group groups[] = {
	{ TRACE_CALLS | TRACE_FLOW, { USDT_ENTRY_AND_RETURN } },
	{ TRACE_LINES,
	  { USDT_PLACE("line", PROBE_LINE),
	    USDT_PLACE("function__entry", PROBE_ENTRY, .is_optional = true),
	    USDT_PLACE("function__return", PROBE_RETURN, .is_optional = true) } },
	{ TRACE_GC, { USDT_COLLECTIONS } },
	{ TRACE_OBJECTS,
	  { { "instance__new__done", PROBE_CREATED, 2 },
	    { "instance__delete__done", PROBE_DELETED, 2, .is_optional = true } } },
	{ TRACE_IMPORTS, { USDT_IMPORTS } },
	{ 0 },
};

static const struct usdt_signature signatures[] = {
	{ "function__entry function__return line", "char *file, char *function, int line" },
	{ "gc__start", "int generation" },
	{ "gc__done", "long collected" },
	{ "instance__new__start instance__new__done instance__delete__start instance__delete__done",
	  "char *class, char *module" },
	{ "import__find__load__start", "char *module" },
	{ "import__find__load__done", "char *module, int found" },
	{ 0 },
};

const struct usdt_provider usdt_own_provider = { .name = USDT_OWN_PROVIDER,
						 .groups = groups,
						 .signatures = signatures };
