/* Reads a variable from another process's environment. The caller frees the value. */
#pragma once

#include <sys/types.h>

#include "runtime/type.h"

/* As the process was started with it; NULL if it is not set or cannot be read. */
char *environment_at_exec(pid_t pid, const char *name);

/*
 * The same, or else as the process has it now: a server that sets its title overwrites what
 * /proc/PID/environ shows. `files` has a struct loaded_binary for each file that it maps.
 */
char *environment_find(pid_t pid, const GArray *files, const char *name);
