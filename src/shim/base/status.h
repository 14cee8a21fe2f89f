/*
 * Reads /proc/PID/status with only the system calls that the dynamic loader makes, so that it is
 * safe before anything is known of a seccomp filter.
 */
#pragma once

#include "abi/types.h"

struct status {
	char name[COMM_BYTES];
	char state;
	u32 seccomp_filters; /* before Linux 5.9, 1 for any number */
	u64 address_bytes, data_bytes;
};

/* A `pid` of 0 means the calling thread. Returns false, with errno, on failure. */
bool status_read(u32 pid, struct status *status);
