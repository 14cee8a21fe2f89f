/*
 * An injected shim's allocation hooks, installed in each file's GOT. A slot that is bound to a
 * well-known allocator gets the direct hook of hooks.c. Any other gets one of these, by a
 * trampoline.
 */
#include "shim/heap/allocators.h"
#include "shim/heap/heap.h"
#include "shim/linking/redirect.h"

struct heap_functions heap_next;

static void *forward(const struct trampoline_call *call)
{
	struct heap_guard guard = heap_enter_allocator();
	u64 result = trampoline_forward(call);

	heap_leave_allocator(guard);
	return (void *)result;
}

static u64 on_malloc(const struct trampoline_call *call)
{
	return (u64)heap_count(forward(call), call->arguments[0]);
}

static u64 on_calloc(const struct trampoline_call *call)
{
	return (u64)heap_count(forward(call), call->arguments[0] * call->arguments[1]);
}

static u64 on_memalign(const struct trampoline_call *call)
{
	return (u64)heap_count(forward(call), call->arguments[1]);
}

static u64 on_posix_memalign(const struct trampoline_call *call)
{
	int failure = (int)(u64)forward(call);

	if (!failure)
		heap_count(*(void **)call->arguments[0], call->arguments[2]);
	return failure;
}

static u64 on_pvalloc(const struct trampoline_call *call)
{
	return (u64)heap_count(forward(call), (call->arguments[0] + PAGE_BYTES - 1) & -PAGE_BYTES);
}

static void *resize(void *call, void *block, size_t size)
{
	return (void *)trampoline_forward(call);
}

static u64 on_realloc(const struct trampoline_call *call)
{
	return (u64)heap_resize(resize, (void *)call, (void *)call->arguments[0],
				call->arguments[1]);
}

static u64 on_reallocarray(const struct trampoline_call *call)
{
	size_t size;

	if (__builtin_mul_overflow(call->arguments[1], call->arguments[2], &size))
		return trampoline_forward(call);
	return (u64)heap_resize(resize, (void *)call, (void *)call->arguments[0], size);
}

static u64 on_free(const struct trampoline_call *call)
{
	if (heap_may_be_sampled((void *)call->arguments[0]))
		heap_freeing((void *)call->arguments[0]);
	return trampoline_forward(call);
}

static u64 on_mmap(const struct trampoline_call *call)
{
	return (u64)heap_mapped(forward(call), call->arguments[1], (int)call->arguments[2],
				(int)call->arguments[3]);
}

static u64 on_munmap(const struct trampoline_call *call)
{
	heap_report(HEAP_UNMAPPED, call->arguments[0], call->arguments[1], 0, 0);
	return (u64)forward(call);
}

static u64 on_mremap(const struct trampoline_call *call)
{
	return (u64)heap_remapped(forward(call), call->arguments[2], (void *)call->arguments[0],
				  call->arguments[1]);
}

#define DIRECT(name) heap_on_##name, (void **)&heap_next.name

/* Frees are hooked first, so that the free of a block that is sampled meanwhile is not missed. */
static const struct redirection redirections[REDIRECTIONS_MAX] = {
	{ "free", on_free, DIRECT(free) },
	{ "realloc", on_realloc, DIRECT(realloc) },
	{ "reallocarray", on_reallocarray },
	{ "munmap", on_munmap },
	{ "mremap", on_mremap },
	{ "malloc", on_malloc, DIRECT(malloc) },
	{ "calloc", on_calloc, DIRECT(calloc) },
	{ "aligned_alloc", on_memalign, DIRECT(aligned_alloc) },
	{ "memalign", on_memalign, DIRECT(memalign) },
	{ "posix_memalign", on_posix_memalign, DIRECT(posix_memalign) },
	{ "valloc", on_malloc },
	{ "pvalloc", on_pvalloc },
	{ "mmap", on_mmap },
	{ "mmap64", on_mmap },
};

static struct redirection_set hooks = { redirections, allocators_include };

u32 heap_redirect_imports(void)
{
	allocators_find();
	return redirect_begin(&hooks, NULL).failed;
}

void heap_restore_imports(void)
{
	redirect_end(&hooks);
}
