/*
 * Checks that a process can spare the resources that an injection takes. They count against the
 * program's own limits, so we take at most a quarter of the remaining headroom.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "inject/remote_call/needs.h"

/* Checks RLIMIT_AS, RLIMIT_DATA, RLIMIT_NOFILE, and memory.max of the process's cgroups. */
bool limits_check(pid_t pid, const struct injection_needs *needs, GError **error);
