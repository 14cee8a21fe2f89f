/* Tables of USDT probes: those of an interpreter, and those of transect/probes.h. */
#pragma once

#include "abi/shared_memory.h"

enum probe_role {
	PROBE_ENTRY,
	PROBE_RETURN,
	PROBE_LINE,
	PROBE_GC_START,
	PROBE_GC_DONE,
	PROBE_CREATED,
	PROBE_DELETED,
	PROBE_IMPORT_START,
	PROBE_IMPORT_DONE,
	PROBE_MARKING,
	PROBE_SWEEPING,
	PROBE_PHASE_END,
	PROBE_CREATED_AT, /* with a file and a line in place of a module */
};

/* A probe's arguments are `strings` strings, and then perhaps a number. */
struct usdt_shape {
	const char *name;
	u8 role, strings;
	bool has_number, takes_stack;
	bool is_optional;
};

#define USDT_GROUP_PROBES 4

/* Probes that are attached together, or not at all. */
struct usdt_group {
	unsigned int kinds; /* enum trace_kind: what these probes can count */
	struct usdt_shape probes[USDT_GROUP_PROBES];
	const char *note; /* on their limitations; may be NULL */
};

/* For `transect probes`. */
struct usdt_signature {
	const char *probes; /* their names, separated by spaces */
	const char *arguments; /* as in C */
};

/* Both arrays end with a row of zeros. */
struct usdt_provider {
	const char *name;
	const struct usdt_group *groups; /* only of probes that really fire */
	const struct usdt_signature *signatures; /* beside those of `usdt_own_provider` */
	u32 shm_notes; /* enum shm_note: the caveats of counts that come from these probes */
};

#define USDT_OWN_PROVIDER "transect"
extern const struct usdt_provider usdt_own_provider;

/* Shapes that several providers have. */
#define USDT_PLACE(name, role, ...)                                                                \
	{                                                                                          \
		name, role, 2, true, __VA_ARGS__                                                   \
	}
#define USDT_ENTRY_AND_RETURN                                                                      \
	USDT_PLACE("function__entry", PROBE_ENTRY), USDT_PLACE("function__return", PROBE_RETURN)
#define USDT_COLLECTIONS                                                                           \
	{ "gc__start", PROBE_GC_START, 0, true, true },                                            \
	{                                                                                          \
		"gc__done", PROBE_GC_DONE, 0, true                                                 \
	}
#define USDT_IMPORTS                                                                               \
	{ "import__find__load__start", PROBE_IMPORT_START, 1 },                                    \
	{                                                                                          \
		"import__find__load__done", PROBE_IMPORT_DONE, 1, true                             \
	}
