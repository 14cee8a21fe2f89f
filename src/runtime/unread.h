/*
 * Runtimes whose own frames transect has no walker for. They are recognised so that the user can be
 * told what is missing, and how to get it.
 */
#pragma once

#include "elf/binary.h"

#define UNREAD_FUNCTIONS_MAX 4

struct unread_runtime {
	const char *name; /* NULL ends a table */
	const char *remedy;
	/*
	 * Functions that it exports. For an interpreter, one of them is on the stack whenever a
	 * script runs.
	 */
	const char *functions[UNREAD_FUNCTIONS_MAX];

	/* It can name its generated code in a perf map, and then nothing is missing. */
	bool writes_perf_map;
	/* These say whose that code is. Each may be NULL. */
	const char *library; /* the start of a file's name */
	const char *symbol_prefix; /* as demangled */
	const char *process_name;
};

/* Each of these returns NULL for none. */
const struct unread_runtime *unread_runtime_in(const struct binary *binary);
/* By a native frame. `module` may be NULL. */
const struct unread_runtime *unread_runtime_of_frame(const char *name, const char *module);
const struct unread_runtime *unread_runtime_of_process(const char *name);
