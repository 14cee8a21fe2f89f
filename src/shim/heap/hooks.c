/* Replacements for the C library's allocators. Without a sample, each is a test and a jump. */
#include "shim/heap/heap.h"

void *heap_on_malloc(size_t size)
{
	return heap_count_down(size) ? heap_allocated(heap_next.malloc(size), size)
				     : heap_next.malloc(size);
}

void *heap_on_calloc(size_t count, size_t size)
{
	return heap_count_down(count * size)
		       ? heap_allocated(heap_next.calloc(count, size), count * size)
		       : heap_next.calloc(count, size);
}

static void *resize(void *unused, void *block, size_t size)
{
	return heap_next.realloc(block, size);
}

void *heap_on_realloc(void *block, size_t size)
{
	return heap_resize(resize, NULL, block, size);
}

void heap_on_free(void *block)
{
	if (heap_may_be_sampled(block))
		heap_freeing(block);
	heap_next.free(block);
}

void *heap_on_aligned_alloc(size_t alignment, size_t size)
{
	return heap_count(heap_next.aligned_alloc(alignment, size), size);
}

void *heap_on_memalign(size_t alignment, size_t size)
{
	return heap_count(heap_next.memalign(alignment, size), size);
}

int heap_on_posix_memalign(void **block, size_t alignment, size_t size)
{
	int failure = heap_next.posix_memalign(block, alignment, size);

	if (!failure)
		heap_count(*block, size);
	return failure;
}

void *heap_on_valloc(size_t size)
{
	return heap_count(heap_next.valloc(size), size);
}

void *heap_on_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return heap_mapped(heap_next.mmap(address, size, protection, flags, fd, offset), size,
			   protection, flags);
}

int heap_on_munmap(void *address, size_t size)
{
	heap_report(HEAP_UNMAPPED, (u64)address, size, 0, 0);
	return heap_next.munmap(address, size);
}

void *heap_on_mremap(void *address, size_t old_size, size_t size, int flags, void *wanted)
{
	return heap_remapped(heap_next.mremap(address, old_size, size, flags, wanted), size,
			     address, old_size);
}
