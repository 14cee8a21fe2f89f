/*
 * The loaded files of a process, as remote calls need them: the addresses of libc's functions, a
 * place for the stub, and which files have locks that dlopen() takes.
 */
#pragma once

#include "elf/code.h"
#include "inject/remote_call/remote_call.h"
#include "process/modules.h"

enum library_role {
	ROLE_OTHER,
	ROLE_GENERATED, /* code without a file, as from a JIT */
	ROLE_C_LIBRARY,
	ROLE_LOCKING, /* the dynamic loader, an allocator, or the shim */
	ROLE_MIXED, /* an executable, interpreter or sanitizer with a built-in allocator */
};

struct library {
	const struct mapped_module *file;
	enum library_role role;
	struct code *code; /* created on first use */
};

struct libraries {
	struct module_list *modules;
	GArray *all; /* of struct library */
	bool is_musl;
	u64 dlopen, dlerror, errno_location; /* 0 without a shared C library */
	struct remote_locks loader_locks; /* empty with musl, or if they cannot be locked */
	u64 loader_debug; /* the address of _r_debug, or 0 */
	s64 dlerror_from_errno; /* the offset from errno to glibc's dlerror() state, or 0 */
	struct span destroy_function; /* the function that frees the interpreter, or empty */
	struct stub stub; /* its size is 0 if no file has room */
};

/* Returns NULL, with errno set, if the process cannot be inspected. */
struct libraries *libraries_read(pid_t pid);
void libraries_free(struct libraries *libraries);

/* Returns NULL if no code was mapped at `address` at the time of libraries_read(). */
struct library *libraries_find(const struct libraries *libraries, u64 address);
