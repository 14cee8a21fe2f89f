/* The C library of a process, and which of its other files have locks that dlopen() takes. */
#pragma once

#include "elf/code.h"
#include "inject/remote_call/remote_call.h"
#include "process/modules.h"

enum library_role {
	ROLE_OTHER,
	ROLE_GENERATED, /* code without a file */
	ROLE_C_LIBRARY,
	ROLE_LOCKING, /* the loader, an allocator, or the shim */
	ROLE_MIXED, /* a program, interpreter or sanitizer with an allocator built in */
};

struct library {
	const struct mapped_module *file;
	enum library_role role;
	struct code *code; /* made when first needed */
};

struct libraries {
	struct module_list *modules;
	GArray *all; /* of struct library */
	bool is_musl;
	u64 dlopen, dlerror, errno_location; /* 0 without a shared C library */
	struct remote_locks loader_locks; /* none with musl, or if they cannot be locked */
	u64 loader_debug; /* _r_debug, or 0 */
	s64 dlerror_from_errno; /* from errno to glibc's thread-local dlerror() state, or 0 */
	struct span destroy_function; /* the interpreter's, or empty */
	struct stub stub; /* with a size of 0 if no file has room */
};

/* NULL, with errno, if the process cannot be inspected. */
struct libraries *libraries_read(pid_t pid);
void libraries_free(struct libraries *libraries);

/* NULL if no code was mapped there when they were read. */
struct library *libraries_find(const struct libraries *libraries, u64 address);
