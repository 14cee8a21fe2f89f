/* Whether a return probe would harm a process. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Some kernels make a probed function return through a system call, and let a seccomp filter refuse
 * that, which crashes the process.
 */
bool uretprobes_are_safe(pid_t pid);
