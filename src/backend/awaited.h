/* Finds what a blocked thread waits for, where its stack does not show that. */
#pragma once

#include <sys/types.h>

#include "abi/threads.h"

/* A set of enum awaited_types. It is empty if the thread cannot be read. */
u32 awaited_types_read(pid_t tid);
