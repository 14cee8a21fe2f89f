/*
 * The allocation hooks of a launched command, interposed by LD_PRELOAD under the C library's own
 * names. Only the shim_preload build has this file, in place of imports.c.
 */
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/heap/allocators.h"
#include "shim/heap/heap.h"

/* Before glibc 2.34 it is in libdl, which not every program links. */
#pragma weak dlsym

/* Each C library has the plain functions under these names too, or else has dlsym(). */
SHIM_WEAK void *__libc_malloc(size_t size);
SHIM_WEAK void *__libc_calloc(size_t count, size_t size);
SHIM_WEAK void *__libc_realloc(void *block, size_t size);
SHIM_WEAK void __libc_free(void *block);
SHIM_WEAK void *__libc_memalign(size_t alignment, size_t size);
SHIM_WEAK void *__libc_valloc(size_t size);

static void find_next(void);

/* The functions that these hooks interpose on. */
static struct heap_functions found;

/* Defines an export, and its target for a first call, which may precede any constructor. */
#define FIRST_CALL(type, name, parameters, ...)                                                    \
	static type first_##name parameters                                                        \
	{                                                                                          \
		find_next();                                                                       \
		return heap_next.name(__VA_ARGS__);                                                \
	}                                                                                          \
	SHIM_EXPORT type name parameters;                                                          \
	type name parameters                                                                       \
	{                                                                                          \
		return heap_on_##name(__VA_ARGS__);                                                \
	}

/* Also defines the export's target for when the next function may be a wrapper. */
#define GUARDED(type, name, parameters, ...)                                                       \
	FIRST_CALL(type, name, parameters, __VA_ARGS__)                                            \
	static type guarded_##name parameters                                                      \
	{                                                                                          \
		struct heap_guard guard = heap_enter_allocator();                                  \
		type result = found.name(__VA_ARGS__);                                             \
                                                                                                   \
		heap_leave_allocator(guard);                                                       \
		return result;                                                                     \
	}

/* clang-format off */
GUARDED(void *, malloc, (size_t size), size)
GUARDED(void *, calloc, (size_t count, size_t size), count, size)
FIRST_CALL(void *, realloc, (void *block, size_t size), block, size)
FIRST_CALL(void, free, (void *block), block)
GUARDED(void *, aligned_alloc, (size_t alignment, size_t size), alignment, size)
GUARDED(void *, memalign, (size_t alignment, size_t size), alignment, size)
GUARDED(int, posix_memalign, (void **block, size_t alignment, size_t size), block, alignment, size)
GUARDED(void *, valloc, (size_t size), size)
GUARDED(void *, mmap, (void *at, size_t size, int protection, int flags, int fd, off_t offset),
	at, size, protection, flags, fd, offset)
GUARDED(int, munmap, (void *at, size_t size), at, size)
GUARDED(void *, mremap, (void *at, size_t old_size, size_t size, int flags, void *wanted),
	at, old_size, size, flags, wanted)
/* clang-format on */

SHIM_EXPORT __attribute__((alias("mmap"))) void *mmap64(void *at, size_t size, int protection,
							int flags, int fd, off_t offset);

SHIM_EXPORT void *reallocarray(void *block, size_t count, size_t size);
SHIM_EXPORT void *pvalloc(size_t size);

void *reallocarray(void *block, size_t count, size_t size)
{
	/* Call through the GOT, since the program may interpose a realloc() before the shim's. */
	static void *(*const volatile global_realloc)(void *, size_t) = realloc;

	if (!__builtin_mul_overflow(count, size, &size))
		return global_realloc(block, size);
	errno = ENOMEM;
	return NULL;
}

void *pvalloc(size_t size)
{
	size_t rounded = (size + PAGE_BYTES - 1) & -PAGE_BYTES;

	return heap_on_valloc(rounded < size ? size : rounded);
}

#define FIRST(name) .name = first_##name,

struct heap_functions heap_next = { HEAP_FOR_EACH_FUNCTION(FIRST) };

/* An old dlsym() calls calloc(), and tolerates NULL. */
static void *no_memory(size_t count, size_t size)
{
	return NULL;
}

static int plain_posix_memalign(void **block, size_t alignment, size_t size)
{
	return (*block = __libc_memalign(alignment, size)) ? 0 : ENOMEM;
}

static void *plain_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	return (void *)syscall(SYS_mmap, at, size, protection, flags, fd, offset);
}

static int plain_munmap(void *at, size_t size)
{
	return (int)syscall(SYS_munmap, at, size);
}

static void *plain_mremap(void *at, size_t old_size, size_t size, int flags, void *wanted)
{
	return (void *)syscall(SYS_mremap, at, old_size, size, flags, wanted);
}

#define FIND(name) found.name = (typeof(found.name))dlsym(RTLD_NEXT, #name) ?: found.name;
#define NEXT(name) .name = allocators_include(found.name) ? found.name : guarded_##name

static void find_next(void)
{
	found = (struct heap_functions){ __libc_malloc,	       __libc_calloc,	__libc_realloc,
					 __libc_free,	       __libc_memalign, __libc_memalign,
					 plain_posix_memalign, __libc_valloc,	plain_mmap,
					 plain_munmap,	       plain_mremap };
	heap_next.calloc = no_memory;
	if (dlsym) {
		HEAP_FOR_EACH_FUNCTION(FIND)
	}
	allocators_find();
	heap_next = (struct heap_functions){ .realloc = found.realloc,
					     .free = found.free,
					     NEXT(malloc),
					     NEXT(calloc),
					     NEXT(aligned_alloc),
					     NEXT(memalign),
					     NEXT(posix_memalign),
					     NEXT(valloc),
					     NEXT(mmap),
					     NEXT(munmap),
					     NEXT(mremap) };
}

/* A process that was launched with this build has its hooks already. */
u32 heap_redirect_imports(void)
{
	return 0;
}

void heap_restore_imports(void)
{
}
