/*
 * Small blocks are powers of two, cut from chunks that are unmapped when the last block is freed.
 * Another thread may fork at any moment, so each store leaves the lists valid.
 */
#include "shim/base/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/lock.h"
#include "shim/base/fork_page.h"

#define CHUNK_BYTES (128UL << 10)
#define SMALLEST_SHIFT 6
#define LARGEST_SHIFT 14

#define PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

struct link {
	struct link *next;
};

struct chunk {
	struct chunk *next;
	size_t used_bytes;
};

static u64 budget_bytes = ~0ULL, mapped_bytes;
static struct chunk *chunks;
static struct link *free_blocks[LARGEST_SHIFT + 1];
static size_t small_blocks;

void memory_set_budget(u64 bytes)
{
	budget_bytes = bytes;
}

/* Raw system calls, so that `alloc` does not count these mappings as the program's. */
static void *map(size_t size)
{
	int saved_errno = errno;
	void *memory = MAP_FAILED;

	if (__atomic_add_fetch(&mapped_bytes, size, __ATOMIC_RELAXED) <= budget_bytes)
		memory = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
	errno = saved_errno;
	if (memory != MAP_FAILED)
		return memory;
	__atomic_sub_fetch(&mapped_bytes, size, __ATOMIC_RELAXED);
	return NULL;
}

static void unmap(void *memory, size_t size)
{
	syscall(SYS_munmap, memory, size);
	__atomic_sub_fetch(&mapped_bytes, size, __ATOMIC_RELAXED);
}

static unsigned int shift_for(size_t size)
{
	return size <= 1UL << SMALLEST_SHIFT ? SMALLEST_SHIFT : 64 - __builtin_clzl(size - 1);
}

static void *cut_block(size_t size)
{
	if (!chunks || chunks->used_bytes + size > CHUNK_BYTES) {
		struct chunk *chunk = map(CHUNK_BYTES);

		if (!chunk)
			return NULL;
		*chunk = (struct chunk){ chunks, 1UL << SMALLEST_SHIFT };
		PUBLISH(chunks, chunk);
	}
	chunks->used_bytes += size;
	return (char *)chunks + chunks->used_bytes - size;
}

void *counters_allocate(size_t size)
{
	unsigned int shift = shift_for(size);

	if (shift > LARGEST_SHIFT)
		return map(size);
	lock_take(&fork_page.memory_lock);

	struct link *block = free_blocks[shift];

	if (block)
		PUBLISH(free_blocks[shift], block->next);
	else
		block = cut_block(1UL << shift);
	small_blocks += block != NULL;
	lock_release(&fork_page.memory_lock);
	return block ? memset(block, 0, size) : NULL;
}

static void unmap_chunks(void)
{
	struct chunk *chunk = chunks;

	memset(free_blocks, 0, sizeof(free_blocks));
	PUBLISH(chunks, NULL);
	while (chunk) {
		struct chunk *next = chunk->next;

		unmap(chunk, CHUNK_BYTES);
		chunk = next;
	}
}

void counters_free(void *block, size_t size)
{
	unsigned int shift = shift_for(size);

	if (!block)
		return;
	if (shift > LARGEST_SHIFT) {
		unmap(block, size);
		return;
	}
	lock_take(&fork_page.memory_lock);
	((struct link *)block)->next = free_blocks[shift];
	PUBLISH(free_blocks[shift], block);
	if (!--small_blocks)
		unmap_chunks();
	lock_release(&fork_page.memory_lock);
}
