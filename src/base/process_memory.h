/* Reads the memory of a live process, without stopping it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

/* All `size` bytes, or false. `tid` is any of its threads that has not exited. */
bool memory_read(pid_t tid, void *to, size_t size, uint64_t address);
