/*
 * The connection to transect while allocations are sampled. It is opened again in a forked child,
 * and when it ends the shim frees all its memory. No hook ever waits for another thread here.
 */
#pragma once

#include "abi/heap.h"
#include "abi/shared_memory.h"
#include "abi/shim.h"

struct heap_connection {
	struct shim_settings settings;
	/* Every session reuses this address, which is never unmapped, so any hook can read it. */
	struct shared_memory *shm;
	bool is_on;
	void (*on_stop)(void); /* removes the hooks; it must not wait for a lock */
};

extern struct heap_connection heap_connection;
/* A change makes each thread draw a new gap, the number of bytes until its next sample. */
extern u32 heap_epoch;

void connection_begin_at_launch(const struct shim_settings *settings);

/* On failure, the cause has been sent to transect. */
bool connection_attach(const struct shim_settings *settings);

/*
 * Whether transect would receive an event now. If not, either the loss is counted or sampling ends.
 * In a new process this waits until transect is ready, but only while transect is running.
 */
bool connection_await_ready(void);

/* The same, but this neither waits nor counts a loss. */
bool connection_is_ready(void);

/* Whether sampling is on, and transect has not ended it. */
bool connection_is_active(void);
void connection_send(enum heap_event event, u64 address, u64 size, u64 old_address,
		     u64 old_before_ns);
void connection_lose(enum shm_loss loss, u64 count);
