/*
 * A lease caches the code key of a caller whose frame has not changed, so that a walk can skip the
 * reads that identify the code. Those reads are most of what a sample costs.
 *
 * A frame's fingerprint is a hash of its address, its code's address and its instruction. Once a
 * fingerprint has given the same key for some time, the key is trusted for at most 1/32 of that
 * time. The innermost frames, and any frame that has moved, are always read.
 *
 * A lease is wrong only if a long-lived function is freed, and another takes its place within
 * milliseconds. The next read detects that, counts the samples that may have had the old name, and
 * disables leases for the process.
 */
#pragma once

#include "walk/common.h"

#define LEASE_ALWAYS_READ_FRAMES 2
#define LEASE_FRAME_MIN_BYTES 64
#define LEASE_AGE_SHIFT 5
#define LEASE_FRAME_MAX_NS 16000000
/* The longest lease: on a method's class and file names, when its ID is still read each time. */
#define LEASE_METHOD_MAX_NS 256000000

WALK_INLINE u64 lease_fingerprint(u64 salt, u64 frame, u64 code, u32 instruction)
{
	return (salt + frame + ((u64)instruction << 32)) * WALK_MULTIPLIER + code;
}

/* Neighbouring frames get neighbouring slots, which spares the cache and the TLB. */
WALK_INLINE struct lease *lease_slot(struct walk *walk, u64 frame)
{
	u64 slot = frame / LEASE_FRAME_MIN_BYTES + (frame >> 15) * 101 + walk->salt;

	return &walk->leases[walk_opaque(slot) & (WALK_LEASE_SLOTS - 1)];
}

/* Whether the next frame may come from a lease. */
WALK_INLINE bool lease_is_allowed(const struct walk *walk)
{
	return walk->use_leases && walk->sample.script_count >= LEASE_ALWAYS_READ_FRAMES;
}

WALK_INLINE bool lease_holds(const struct walk *walk, const struct lease *lease, u64 fingerprint)
{
	return lease->fingerprint == fingerprint && walk->sample.header.time_ns < lease->until_ns;
}

/* Stores a frame that was just read, and detects whether the previous lease was wrong. */
WALK_INLINE void lease_renew(struct walk *walk, struct lease *lease, u64 fingerprint,
			     const struct script_frame *frame, u64 max_ns)
{
	u64 now_ns = walk->sample.header.time_ns;
	bool same_code = lease->frame.code == frame->code;

	if (lease->fingerprint == fingerprint && !same_code && lease->uses) {
		walk->stale_lease_samples += lease->uses;
		walk->use_leases = false;
	}
	if (lease->fingerprint != fingerprint || !same_code)
		lease->since_ns = now_ns;

	u64 length_ns = (now_ns - lease->since_ns) >> LEASE_AGE_SHIFT;

	lease->fingerprint = fingerprint;
	lease->until_ns = now_ns + (length_ns < max_ns ? length_ns : max_ns);
	lease->frame = *frame;
	lease->uses = 0;
}
