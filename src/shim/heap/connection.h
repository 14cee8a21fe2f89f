/*
 * The connection to transect while allocations are sampled: its start, its renewal in a forked
 * child, and its end, at which the shim gives back all that it took. No hook ever waits for
 * another thread here.
 */
#pragma once

#include "abi/heap.h"
#include "abi/shared_memory.h"
#include "abi/shim.h"

struct heap_host {
	struct shim_settings settings;
	/* Each segment has this same page, which is never unmapped, so any hook can read it. */
	struct shared_memory *shm;
	bool is_on;
	void (*on_stop)(void); /* takes the hooks off; it must not wait for a lock */
};

extern struct heap_host heap_host;
/* A change makes each thread draw a new gap. */
extern u32 heap_epoch;

void host_begin_at_launch(const struct shim_settings *settings);

/* On failure, transect has been told why. */
bool host_attach(const struct shim_settings *settings);

/*
 * Whether transect would get an event now. If not, either the loss is counted or sampling ends. In
 * a new process this waits until transect is ready, but only while transect is running.
 */
bool host_is_listening(void);

/* The same, but this neither waits nor counts a loss. */
bool host_is_ready(void);

/* Whether sampling is on, and transect has not ended it. */
bool host_is_wanted(void);
void host_tell(enum heap_event event, u64 address, u64 size, u64 old_address, u64 old_before_ns);
void host_lose(enum shm_loss loss, u64 count);
