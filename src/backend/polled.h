/* Finds what a blocked thread waits for in poll(), which its stack does not show. */
#pragma once

#include <sys/types.h>

#include "abi/threads.h"

/* A set of enum polled_types. It is empty if the thread is not in poll(), or cannot be read. */
u32 polled_types_read(pid_t tid);
