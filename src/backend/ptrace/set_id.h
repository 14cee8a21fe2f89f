/* Under ptrace, exec does not grant set-id privileges. These are for a process stopped after it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether its program has such privileges, or is unreadable so that it might. */
bool set_id_may_be_missed(pid_t pid);

/* Makes the process repeat the exec once it is detached. Returns false if it cannot. */
bool set_id_repeat_exec(pid_t pid);
