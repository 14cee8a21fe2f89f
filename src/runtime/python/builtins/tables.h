/*
 * Finds the PyModuleDef, PyTypeObject, PyType_Spec and PyMethodDef structs in a file's data.
 *
 * No symbol marks them in a stripped file, so each is recognised by all its fields being plausible.
 */
#pragma once

#include "elf/table_names/data_words.h"

/* A function that a table lists. The strings are the file's own, and have been checked. */
struct python_member {
	u64 function;
	const char *owner; /* a module or type; NULL if only code connects the table to one */
	const char *name; /* "" for a constructor; NULL if scripts have no name for this use */
	bool is_of_module;
	bool is_method; /* from a PyMethodDef */
	bool has_doc;
};

struct python_tables {
	GArray *members;
	GStringChunk *strings;
};

struct python_tables python_tables_read(const struct binary *binary, const struct data_words *data);
void python_tables_clear(struct python_tables *tables);

#define PYTHON_NAME_MAX_BYTES 256

/* Copies the string at `address`, and returns whether it is identifiers joined by dots. */
bool python_read_dotted_name(const struct binary *binary, u64 address,
			     char name[PYTHON_NAME_MAX_BYTES]);
