/*
 * How a segment is made and handed to transect. No descriptor stays open, and nothing waits.
 *
 * This takes system calls that a sandbox may answer by killing the process. So they are made only
 * after a look at /proc has shown no more seccomp filters than transect has vouched for.
 */
#pragma once

#include "abi/shared_memory.h"
#include "abi/shim.h"

/* Reads the settings of a launched command from the environment. False if there are none. */
bool channel_read_settings(struct shim_settings *settings);

enum channel_access {
	CHANNEL_ALLOWED,
	CHANNEL_FILTERED, /* by a new filter; or there is no /proc to tell */
	CHANNEL_UNDECIDED, /* for lack of a descriptor, say */
};

/* Call it before each of the next three, except during injection. `name` is NULL, or gets the
 * calling thread's. */
enum channel_access channel_check(const struct shim_settings *settings, char name[COMM_BYTES]);

/*
 * Returns NULL, with errno, on failure: ECONNREFUSED if transect has gone, and ECANCELED if it has
 * been told the cause. Given an `earlier` segment of the same size, it takes that one's address,
 * which stays readable whatever happens.
 */
struct shared_memory *channel_open(const struct shim_settings *settings,
				   struct shared_memory *earlier);

/* False only if transect has certainly gone. */
bool channel_has_host(const struct shim_settings *settings);

/* Tells transect why it gets no segment. */
void channel_refuse(const struct shim_settings *settings, int code);

void channel_close(const struct shim_settings *settings, struct shared_memory *shm);

/* Lets go of a heap segment's memory, while another thread may still look at it. */
void channel_empty(const struct shim_settings *settings, struct shared_memory *shm);

/* When to ask next whether transect is alive. */
struct channel_timer {
	u64 opened_ns, next_ns;
};

struct channel_timer channel_start_timer(const struct shim_settings *settings, u64 first_ns);

/*
 * The segment's `owner`. If transect dies before it has taken a segment, the kernel does not mark
 * it. So until then, this asks at growing intervals, and releases the segment itself.
 */
u32 channel_owner(const struct shim_settings *settings, struct shared_memory *shm,
		  struct channel_timer *timer);
