#include "trace/keeper.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

G_STATIC_ASSERT(SEGMENT_RELEASED == FUTEX_OWNER_DIED);

/* The list's links lie in a private page before each segment, where no target can change them. */
#define MAPPED_BYTES (PAGE_BYTES + sizeof(struct segment))

struct keeper {
	struct robust_list_head head;
	unsigned int count;
	pid_t tid;
	GThread *thread;
	GAsyncQueue *to_thread, *from_thread;
};

/* It has a thread to itself, since the C library has its own use for the list of any other. */
static void *keep(void *pointer)
{
	struct keeper *keeper = pointer;

	syscall(SYS_set_robust_list, &keeper->head, sizeof(keeper->head));
	g_async_queue_push(keeper->from_thread, GINT_TO_POINTER(gettid()));
	return g_async_queue_pop(keeper->to_thread);
}

struct keeper *keeper_new(void)
{
	struct keeper *keeper = g_new(struct keeper, 1);

	*keeper = (struct keeper){ { { &keeper->head.list },
				     PAGE_BYTES + offsetof(struct segment, keeper) },
				   .to_thread = g_async_queue_new(),
				   .from_thread = g_async_queue_new() };
	keeper->thread = g_thread_new("keeper", keep, keeper);
	keeper->tid = GPOINTER_TO_INT(g_async_queue_pop(keeper->from_thread));
	return keeper;
}

void keeper_free(struct keeper *keeper)
{
	g_async_queue_push(keeper->to_thread, keeper);
	g_thread_join(keeper->thread);
	g_async_queue_unref(keeper->to_thread);
	g_async_queue_unref(keeper->from_thread);
	g_free(keeper);
}

bool keeper_is_segment(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs system;
	struct stat status;

	return seals >= 0 && seals & F_SEAL_SHRINK && fstatfs(fd, &system) == 0 &&
	       system.f_type == TMPFS_MAGIC && fstat(fd, &status) == 0 &&
	       status.st_size == sizeof(struct segment);
}

void keeper_beat(struct segment *segment)
{
	__atomic_fetch_add(&segment->heartbeat, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, &segment->heartbeat, FUTEX_WAKE, G_MAXINT);
}

static struct segment *map_segment(struct keeper *keeper, int fd, bool wants_signals)
{
	struct robust_list *link =
		!keeper_is_segment(fd) ? MAP_FAILED
				       : mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (link == MAP_FAILED)
		return NULL;

	struct segment *segment = mmap((char *)link + PAGE_BYTES, sizeof(*segment),
				       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);

	if (segment == MAP_FAILED || keeper->count == ROBUST_LIST_LIMIT - 1) {
		if (segment != MAP_FAILED)
			keeper_release(segment);
		munmap(link, MAPPED_BYTES);
		return NULL;
	}
	segment->wants_signals = wants_signals;
	link->next = keeper->head.list.next;
	__atomic_store_n(&keeper->head.list.next, link, __ATOMIC_RELEASE);
	__atomic_compare_exchange_n(&segment->keeper, &(u32){ 0 }, keeper->tid, false,
				    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	keeper_beat(segment);
	keeper->count++;
	return segment;
}

struct segment *keeper_take(struct keeper *keeper, int fd, bool wants_signals)
{
	if (fd < 0)
		return NULL;

	struct segment *segment = map_segment(keeper, fd, wants_signals);

	close(fd);
	return segment;
}

void keeper_release(struct segment *segment)
{
	__atomic_store_n(&segment->keeper, SEGMENT_RELEASED, __ATOMIC_SEQ_CST);
	keeper_beat(segment);
}

void keeper_drop(struct keeper *keeper, struct segment *segment)
{
	struct robust_list *link = (void *)((char *)segment - PAGE_BYTES),
			   *before = &keeper->head.list;

	keeper_release(segment);
	while (before->next != link)
		before = before->next;
	__atomic_store_n(&before->next, link->next, __ATOMIC_RELEASE);
	keeper->count--;
	munmap(link, MAPPED_BYTES);
}
