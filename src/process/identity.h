/* Who a process is: its name, and the container and systemd service that its cgroup shows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct identity {
	uint64_t start_ns; /* since boot; 0 if unknown */
	/* Each is NULL if there is none, or if the process had gone before it could be read. */
	char *name;
	char *container; /* the 64 hexadecimal digits of its id */
	char *service; /* "nginx.service" */
	bool is_current; /* identity_read() has nothing to add */
};

/* A child gets its parent's identity, however soon it exits. `fork_ns` is of CLOCK_MONOTONIC. */
void identity_inherit(struct identity *identity, const struct identity *parent, uint64_t fork_ns);

/*
 * Reads /proc, unless the identity is current. Call it only when the result is needed: the kernel's
 * locks can make it wait while a process calls exec or changes its cgroup.
 */
const struct identity *identity_read(struct identity *identity, pid_t pid);

/* Sets the container and the service from the text of /proc/PID/cgroup. */
void identity_parse_cgroups(struct identity *identity, const char *text);

/*
 * Forgets all but the start time. A container runtime or systemd moves a process to another cgroup
 * between fork and exec, so what it inherited may be wrong.
 */
void identity_exec(struct identity *identity);

/* Frees the strings, and leaves an identity that is yet to be read. */
void identity_clear(struct identity *identity);
