/*
 * The ptrace backend, for where BPF cannot be used: it stops a thread for each sample. It supports
 * CPU time, dumps and the shim's allocations, of a launched command or of named processes.
 */
#pragma once

#include "backend/backend.h"

/* What in the configuration needs BPF, for a message; or NULL if nothing does. */
const char *ptrace_backend_find_unsupported(const struct backend_config *config);

/* What this backend costs and lacks, as the end of a sentence. The caller frees it. */
char *ptrace_backend_describe(const struct backend_config *config);

/* Call it before starting any thread that does not block SIGCHLD. */
backend_opener ptrace_backend_open;
