/*
 * Creates the shared memory, and passes its memfd to the shim server in a hello. No descriptor
 * stays open, and nothing blocks. A seccomp filter may kill the process for these system calls, so
 * they are made only after /proc has shown no more filters than transect has checked.
 */
#pragma once

#include "abi/shared_memory.h"
#include "abi/shim.h"

/* Reads the settings of a launched command from the environment. False if there are none. */
bool channel_read_settings(struct shim_settings *settings);

enum channel_access {
	CHANNEL_ALLOWED,
	CHANNEL_FILTERED, /* by a new seccomp filter; or /proc is unreadable */
	CHANNEL_UNDECIDED, /* the process or the system is out of descriptors */
};

/* Must precede the next three, except in injection. `name`, if given, gets the thread's comm. */
enum channel_access channel_check(const struct shim_settings *settings, char name[COMM_BYTES]);

/*
 * Returns NULL, with errno, on failure: ECONNREFUSED if transect has gone, and ECANCELED if the
 * cause has been sent to it. The new mapping replaces `earlier`, if that is given, which must have
 * the same size. That address stays readable even after a failure.
 */
struct shared_memory *channel_open(const struct shim_settings *settings,
				   struct shared_memory *earlier);

/* Connects to the shim server. Returns false only if transect has certainly gone. */
bool channel_server_is_alive(const struct shim_settings *settings);

/* Sends a hello that carries the errno `code` in place of shared memory. */
void channel_refuse(const struct shim_settings *settings, int code);

void channel_close(const struct shim_settings *settings, struct shared_memory *shm);

/* Replaces the shared memory with anonymous pages, since another thread may still read it. */
void channel_make_private(const struct shim_settings *settings, struct shared_memory *shm);

/* When to check next whether transect is alive. */
struct channel_timer {
	u64 opened_ns, next_ns;
};

struct channel_timer channel_start_timer(const struct shim_settings *settings, u64 first_ns);

/*
 * Returns `shm->owner`. The kernel marks that robust futex at transect's death only once transect
 * owns it. Until then, this polls the server at growing intervals, and sets SHM_RELEASED itself.
 */
u32 channel_owner(const struct shim_settings *settings, struct shared_memory *shm,
		  struct channel_timer *timer);
