/* Reads the memory of a live process with process_vm_readv(), without stopping it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

/* Reads all `size` bytes, or returns false. `tid` is any thread of it that has not exited. */
bool memory_read(pid_t tid, void *to, size_t size, uint64_t address);
