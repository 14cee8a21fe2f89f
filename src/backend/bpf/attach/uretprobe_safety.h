/* Whether a uretprobe would crash a process. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * From Linux 6.11, a probed function returns through the uretprobe system call. Some kernels let a
 * seccomp filter refuse that call, which crashes the process.
 */
bool uretprobes_are_safe(pid_t pid);
