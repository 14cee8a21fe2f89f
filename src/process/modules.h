/*
 * The ELF files that a running process has code from, as /proc shows them at one moment, and its
 * primary runtime. Each file is open, as injection and USDT probes need. It takes no backend.
 */
#pragma once

#include <sys/types.h>

#include "runtime/runtime.h"

struct mapped_module {
	struct span code; /* in the process */
	u64 bias;
	char *path; /* as the process has it; may be NULL */
	int fd;
	struct binary *binary; /* NULL, and `fd` -1, for code without a file */
	struct runtime *runtime; /* if it is an interpreter */
};

struct module_list {
	pid_t pid;
	GArray *files;
	struct runtime *runtime; /* its `interpreter`'s; NULL without one that we know */
	const struct mapped_module *interpreter;
	struct runtime_process process;
	char *refusal; /* why its interpreter is not known, if it has one */
};

/* NULL, with errno, if the process cannot be inspected. */
struct module_list *modules_read(pid_t pid);

/* For a process that has yet to load the file. Takes `fd`. */
struct module_list *modules_of_file(pid_t pid, int fd);

void modules_free(struct module_list *modules);

typedef struct module_list ModuleList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModuleList, modules_free)

/* Where the file has a function that it exports, in the process; or 0. */
u64 modules_function(const struct mapped_module *file, const char *name);

static inline const struct mapped_module *modules_at(const struct module_list *modules, guint index)
{
	return &g_array_index(modules->files, struct mapped_module, index);
}
