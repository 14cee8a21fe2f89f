/*
 * An interpreter, recognised by the contents of its file. Everything outside this folder knows
 * interpreters only through this interface.
 */
#pragma once

#include "abi/sample.h"
#include "abi/space.h"
#include "binary/binary.h"
#include "process/snapshot.h"

struct runtime;

/* A file and where one process has it. */
struct loaded_binary {
	const struct binary *binary;
	u64 bias;
};

/* A script function. Each runtime extends it with what it needs to find lines. */
struct script_code {
	const struct runtime_type *type;
	char *name;
	char *path; /* NULL for a function written in C */
};

struct runtime_type {
	enum runtime_id id;
	/*
	 * Returns NULL if the file is not this interpreter; and also, with `error`, if it is a
	 * build whose layout we do not know. The binary must outlive the result, which g_free()
	 * frees.
	 */
	struct runtime *(*recognise)(const struct binary *binary, GError **error);
	/* Tells the walker about a process. Its executable may hold copies of exported variables.
	 */
	void (*describe_process)(const struct runtime *runtime, u64 bias,
				 const struct loaded_binary *executable,
				 struct runtime_process *process);
	/* Decodes what the walker kept of a code object. NULL if that is not enough. */
	struct script_code *(*read_code)(const struct runtime *runtime, u64 bias,
					 const struct snapshot *memory, u64 address);
	/* The line that a frame is on, 0 for none, or -1 if the interpreter itself hides the frame.
	 */
	int (*frame_line)(const struct script_code *code, const struct script_frame *frame);
	/* The part of a path that names a file within its library, or NULL. */
	const char *(*library_path)(const char *path);
};

#define RUNTIME_LOOPS_MAX 4

struct runtime {
	const struct runtime_type *type;
	const struct binary *binary;
	char name[48]; /* "CPython 3.11.2" */
	/* Where the functions that make up the evaluation loop start; 0 for unused places. */
	u64 loops[RUNTIME_LOOPS_MAX];
};

/* Tries every type, and fails as `recognise` does. */
struct runtime *runtime_recognise(const struct binary *binary, GError **error);

bool runtime_is_loop(const struct runtime *runtime, u64 function);

void script_code_free(struct script_code *code);
