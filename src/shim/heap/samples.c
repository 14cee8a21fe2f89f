/*
 * An address hashes to one bucket in each of a few levels, and lies in the first that had room. A
 * level is mapped when it is first needed. Only a block's owner adds or removes its address, so
 * threads compete only for empty slots.
 */
#include "shim/heap/samples.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "abi/heap.h"
#include "counters/map.h"
#include "counters/memory.h"
#include "shim/base/fork_page.h"

#define LEVELS 5
#define BUCKET_SLOTS 16
#define SLOT_IS_OBJECT (1ULL << 63)
#define FILTER_SATURATED 0xff
/* A flag in fork_page.sample_users. The lower bits count the threads that are using the table. */
#define IS_OPEN (1U << 31)

/* Every level is too large for the small blocks of memory.c, which take a lock. */
static const u32 level_slots[LEVELS] = { 1 << 12, 1 << 14, 1 << 16, HEAP_SAMPLED_MAX,
					 HEAP_SAMPLED_MAX };

u8 heap_filter[HEAP_FILTER_SLOTS] __attribute__((aligned(PAGE_BYTES)));

static u64 *levels[LEVELS];
static u32 count;

static void discard(void)
{
	if (levels[0] && madvise(heap_filter, sizeof(heap_filter), MADV_DONTNEED) < 0)
		memset(heap_filter, 0, sizeof(heap_filter));
	for (int level = LEVELS; level--;)
		counters_free(__atomic_exchange_n(&levels[level], NULL, __ATOMIC_ACQ_REL),
			      level_slots[level] * sizeof(u64));
	count = 0;
}

static bool change_users(u32 *expected, u32 value)
{
	return __atomic_compare_exchange_n(&fork_page.sample_users, expected, value, false,
					   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static bool enter(void)
{
	u32 users = __atomic_load_n(&fork_page.sample_users, __ATOMIC_RELAXED);

	while (users & IS_OPEN)
		if (change_users(&users, users + 1))
			return true;
	return false;
}

static void leave(void)
{
	u32 users = __atomic_load_n(&fork_page.sample_users, __ATOMIC_ACQUIRE);

	while (users != 1)
		if (change_users(&users, users - 1))
			return;

	int saved_errno = errno;

	discard();
	__atomic_store_n(&fork_page.sample_users, 0, __ATOMIC_RELEASE);
	syscall(SYS_futex, &fork_page.sample_users, FUTEX_WAKE_PRIVATE, 1);
	errno = saved_errno;
}

bool samples_open(void)
{
	for (u32 users = 0; !change_users(&users, 1); users = 0)
		if (syscall(SYS_futex, &fork_page.sample_users, FUTEX_WAIT_PRIVATE, users,
			    &(struct timespec){ .tv_sec = 1 }) < 0 &&
		    errno != EAGAIN)
			return false;
	discard();
	__atomic_store_n(&fork_page.sample_users, IS_OPEN, __ATOMIC_RELEASE);
	return true;
}

void samples_close(void)
{
	__atomic_fetch_add(&fork_page.sample_users, 1, __ATOMIC_ACQ_REL);
	__atomic_fetch_and(&fork_page.sample_users, ~IS_OPEN, __ATOMIC_ACQ_REL);
	leave();
}

/* A count saturates at FILTER_SATURATED, and is then never decremented. */
static void change_filter(u64 address, int change)
{
	u8 *slot = heap_filter_slot((void *)address);
	u8 value = __atomic_load_n(slot, __ATOMIC_RELAXED);

	while (value != FILTER_SATURATED)
		if (__atomic_compare_exchange_n(slot, &value, value + change, false,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED))
			return;
}

/* NULL if the level is not mapped. */
static u64 *bucket_at(int level, u64 address)
{
	u64 *slots = __atomic_load_n(&levels[level], __ATOMIC_ACQUIRE);
	u64 hash = map_mix(map_mix(level, address), 0) >> 32;

	return slots ? slots + (hash * BUCKET_SLOTS & (level_slots[level] - 1)) : NULL;
}

static void map_level(int level)
{
	size_t size = level_slots[level] * sizeof(u64);
	u64 *slots = counters_allocate(size);

	if (!__atomic_compare_exchange_n(&levels[level], &(u64 *){ NULL }, slots, false,
					 __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		counters_free(slots, size);
}

static bool insert(u64 address, u64 entry)
{
	for (int level = 0; level < LEVELS; level++) {
		if (!bucket_at(level, address))
			map_level(level);

		u64 *bucket = bucket_at(level, address);

		if (!bucket)
			return false;
		for (u64 *slot = bucket; slot < bucket + BUCKET_SLOTS; slot++)
			if (!__atomic_load_n(slot, __ATOMIC_RELAXED) &&
			    __atomic_compare_exchange_n(slot, &(u64){ 0 }, entry, false,
							__ATOMIC_RELAXED, __ATOMIC_RELAXED))
				return true;
	}
	return false;
}

static enum block_kind take(u64 address)
{
	u64 *bucket;

	for (int level = 0; level < LEVELS && (bucket = bucket_at(level, address)); level++) {
		for (u64 *slot = bucket; slot < bucket + BUCKET_SLOTS; slot++) {
			u64 entry = __atomic_load_n(slot, __ATOMIC_RELAXED);

			if ((entry & ~SLOT_IS_OBJECT) != address ||
			    !__atomic_compare_exchange_n(slot, &entry, 0, false, __ATOMIC_RELAXED,
							 __ATOMIC_RELAXED))
				continue;
			change_filter(address, -1);
			__atomic_fetch_sub(&count, 1, __ATOMIC_RELAXED);
			return entry & SLOT_IS_OBJECT ? BLOCK_OBJECT : BLOCK_PLAIN;
		}
	}
	return BLOCK_NONE;
}

bool samples_add(u64 address, enum block_kind kind)
{
	if (!enter())
		return false;
	/* An earlier block at this address may have been freed unseen. */
	if (*heap_filter_slot((void *)address))
		take(address);

	bool has_room = __atomic_load_n(&count, __ATOMIC_RELAXED) < HEAP_SAMPLED_MAX &&
			insert(address, address | (kind == BLOCK_OBJECT ? SLOT_IS_OBJECT : 0));

	if (has_room) {
		change_filter(address, 1);
		__atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
	}
	leave();
	return has_room;
}

enum block_kind samples_take(u64 address)
{
	if (!address || !enter())
		return BLOCK_NONE;

	enum block_kind kind = take(address);

	leave();
	return kind;
}

void samples_visit_objects(void (*visit)(u64 address, void *context), void *context)
{
	if (!enter())
		return;
	for (int level = 0; level < LEVELS; level++) {
		u64 *slots = __atomic_load_n(&levels[level], __ATOMIC_ACQUIRE);

		for (u32 index = 0; slots && index < level_slots[level]; index++) {
			u64 entry = __atomic_load_n(&slots[index], __ATOMIC_RELAXED);

			if (entry & SLOT_IS_OBJECT)
				visit(entry & ~SLOT_IS_OBJECT, context);
		}
	}
	leave();
}
