/* A traced process does not get its program's set-id rights. For one that is stopped after exec. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether its program has such rights, or is closed to us so that we cannot tell. */
bool set_id_may_be_missed(pid_t pid);

/* Makes it repeat the exec once it is let go. Returns false if it cannot. */
bool set_id_repeat_exec(pid_t pid);
