#include "inject/shared_memory_registry.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file/handle.h"

G_STATIC_ASSERT(SHM_RELEASED == FUTEX_OWNER_DIED);

/* Each robust list entry is in a private page before its shared memory, out of a target's reach. */
#define MAPPED_BYTES (PAGE_BYTES + sizeof(struct shared_memory))

struct shm_registry {
	struct robust_list_head head;
	unsigned int count;
	pid_t tid;
	GThread *thread;
	GAsyncQueue *to_thread, *from_thread;
};

/* The list needs a thread of its own, since the C library uses any other thread's robust list. */
static void *own_robust_list(void *pointer)
{
	struct shm_registry *registry = pointer;

	syscall(SYS_set_robust_list, &registry->head, sizeof(registry->head));
	g_async_queue_push(registry->from_thread, GINT_TO_POINTER(gettid()));
	return g_async_queue_pop(registry->to_thread);
}

struct shm_registry *shm_registry_new(void)
{
	struct shm_registry *registry = g_new(struct shm_registry, 1);

	*registry = (struct shm_registry){ { { &registry->head.list },
					     PAGE_BYTES + offsetof(struct shared_memory, owner) },
					   .to_thread = g_async_queue_new(),
					   .from_thread = g_async_queue_new() };
	registry->thread = g_thread_new("shm-registry", own_robust_list, registry);
	registry->tid = GPOINTER_TO_INT(g_async_queue_pop(registry->from_thread));
	return registry;
}

void shm_registry_free(struct shm_registry *registry)
{
	g_async_queue_push(registry->to_thread, registry);
	g_thread_join(registry->thread);
	g_async_queue_unref(registry->to_thread);
	g_async_queue_unref(registry->from_thread);
	g_free(registry);
}

bool shm_registry_is_sealed(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs system;
	struct stat status;

	return seals >= 0 && seals & F_SEAL_SHRINK && fstatfs(fd, &system) == 0 &&
	       system.f_type == TMPFS_MAGIC && fstat(fd, &status) == 0 &&
	       status.st_size == sizeof(struct shared_memory);
}

void shm_registry_heartbeat(struct shared_memory *shm)
{
	__atomic_fetch_add(&shm->heartbeat, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, &shm->heartbeat, FUTEX_WAKE, G_MAXINT);
}

struct shared_memory *shm_registry_take(struct shm_registry *registry, int memory,
					bool wants_signals)
{
	AUTO_CLOSE int fd = memory;
	struct robust_list *link =
		!shm_registry_is_sealed(fd)
			? MAP_FAILED
			: mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (link == MAP_FAILED)
		return NULL;

	struct shared_memory *shm = mmap((char *)link + PAGE_BYTES, sizeof(*shm),
					 PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);

	if (shm == MAP_FAILED || registry->count == ROBUST_LIST_LIMIT - 1) {
		if (shm != MAP_FAILED)
			shm_registry_release(shm);
		munmap(link, MAPPED_BYTES);
		return NULL;
	}
	shm->wants_signals = wants_signals;
	link->next = registry->head.list.next;
	__atomic_store_n(&registry->head.list.next, link, __ATOMIC_RELEASE);
	__atomic_compare_exchange_n(&shm->owner, &(u32){ 0 }, registry->tid, false,
				    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	shm_registry_heartbeat(shm);
	registry->count++;
	return shm;
}

void shm_registry_release(struct shared_memory *shm)
{
	__atomic_store_n(&shm->owner, SHM_RELEASED, __ATOMIC_SEQ_CST);
	shm_registry_heartbeat(shm);
}

void shm_registry_drop(struct shm_registry *registry, struct shared_memory *shm)
{
	struct robust_list *link = (void *)((char *)shm - PAGE_BYTES),
			   *before = &registry->head.list;

	shm_registry_release(shm);
	while (before->next != link)
		before = before->next;
	__atomic_store_n(&before->next, link->next, __ATOMIC_RELEASE);
	registry->count--;
	munmap(link, MAPPED_BYTES);
}
