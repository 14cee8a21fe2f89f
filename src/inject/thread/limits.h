/*
 * Whether a process can spare what an injection takes. What we take of a limit, the program cannot,
 * so we take no more than a quarter of what is left.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "inject/remote_call/needs.h"

/* Its limits on address space, data and open files, and the memory limits of its cgroups. */
bool limits_check(pid_t pid, const struct injection_needs *needs, GError **error);
