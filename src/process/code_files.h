/* The files that targets run code from, each opened and analysed once for all processes. */
#pragma once

#include <sys/stat.h>

#include "base/file/mapping.h"
#include "elf/code.h"
#include "process/address_space.h"
#include "runtime/runtime.h"

struct code_file {
	u32 id; /* never reused; 0 without `binary` */
	char *name; /* the soname, or else the base name */
	struct binary *binary; /* NULL if the file cannot be read as ELF */
	bool is_program;
	bool is_unread_runtime; /* it runs scripts whose frames we cannot read */
	u32 start_routine; /* for glibc, the offset of start_routine in struct pthread; or 0 */
	struct code *code; /* with `binary` */
	struct runtime *runtime; /* if it is an interpreter */
	GHashTable *frames; /* for the symbolizer: address -> struct named_native */
	u32 frames_generation; /* the symbolizer's, as of those */
	bool in_use; /* see code_files_sweep() */
	bool kept; /* the symbolizer still needs it, so it is not swept */
	pid_t pid; /* the last process sampled in it, in whose root its debug file is sought */
	struct mapping mapping; /* the latest */
	u64 mapping_address; /* of its start, among the file's own addresses */
	char *build_id; /* may be NULL */

	/* Private. */
	char *key;
	struct stat status;
	struct table_names *builtins;
	bool has_read_builtins;
};

struct code_files;

struct code_files *code_files_new(void);
void code_files_free(struct code_files *files);

/* The region that a mapping makes. Its `file` is a struct code_file, or NULL for generated code. */
struct region code_files_region(struct code_files *files, pid_t pid, const struct mapping *mapping);

/* The names by which scripts call the file's functions, read on first use; or NULL. */
const struct table_names *code_files_builtins(struct code_file *file);

/* A debug_file_opener, whose context is a struct code_file. */
int code_files_open_related(const char *path, void *pointer);

/* If a file of this `name` was an interpreter that runtime_recognise() refused, the message. */
const char *code_files_refusal(const struct code_files *files, const char *name);

/* Frees the files that have not been marked `in_use` since the last sweep. */
void code_files_sweep(struct code_files *files);
