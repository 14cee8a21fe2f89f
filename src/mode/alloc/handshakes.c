#include "mode/alloc/handshakes.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file/handle.h"
#include "inject/shared_memory_registry.h"

#define HEARTBEAT_MS 2
/* Each waiting connection holds a descriptor. Any more stay in the socket's backlog. */
#define WAITING_MAX 256
#define NICENESS (-20)

struct handshake {
	struct shim_connection connection;
	struct shared_memory *header; /* the first page of the shared memory, or NULL */
};

struct handshakes {
	struct shim_server *shim_server;
	int ready_fd, quit_fd;
	GThread *thread;
	GMutex mutex; /* for the rest */
	GQueue waiting;
	struct handshake *current;
};

static void accept_all(struct handshakes *handshakes)
{
	struct handshake handshake;

	while (handshakes->waiting.length < WAITING_MAX &&
	       shim_server_take(handshakes->shim_server, &handshake.connection)) {
		int fd = handshake.connection.memory;
		void *header =
			shm_registry_is_sealed(fd)
				? mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
				: MAP_FAILED;

		handshake.header = header == MAP_FAILED ? NULL : header;
		if (handshake.header)
			shm_registry_heartbeat(handshake.header);
		g_queue_push_tail(&handshakes->waiting, g_memdup2(&handshake, sizeof(handshake)));
		eventfd_write(handshakes->ready_fd, 1);
	}
}

static void beat(void *pointer, void *unused)
{
	struct handshake *handshake = pointer;

	if (handshake && handshake->header)
		shm_registry_heartbeat(handshake->header);
}

static void free_handshake(struct handshake *handshake)
{
	if (handshake->header)
		munmap(handshake->header, PAGE_BYTES);
	g_free(handshake);
}

static void *serve(void *pointer)
{
	struct handshakes *handshakes = pointer;
	struct pollfd fds[] = { { handshakes->quit_fd, POLLIN },
				{ shim_server_fd(handshakes->shim_server), POLLIN },
				{ handshakes->ready_fd, POLLIN } };
	nfds_t count = G_N_ELEMENTS(fds);
	int timeout_ms = -1;

	/* A late heartbeat costs samples, and this thread hardly ever runs. */
	setpriority(PRIO_PROCESS, gettid(), NICENESS);
	while (poll(fds, count, timeout_ms) < 0 || !fds[0].revents) {
		G_GNUC_UNUSED g_autoptr(GMutexLocker) locker =
			g_mutex_locker_new(&handshakes->mutex);

		accept_all(handshakes);
		g_queue_foreach(&handshakes->waiting, beat, NULL);
		beat(handshakes->current, NULL);

		bool is_idle = !handshakes->waiting.length && !handshakes->current;

		/* While idle, also wake up for connections that the main thread accepts. */
		count = is_idle ? 3 : handshakes->waiting.length < WAITING_MAX ? 2 : 1;
		timeout_ms = is_idle ? -1 : HEARTBEAT_MS;
	}
	return NULL;
}

struct handshakes *handshakes_new(struct shim_server *shim_server)
{
	struct handshakes *handshakes = g_new(struct handshakes, 1);

	*handshakes = (struct handshakes){ shim_server, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
					   eventfd(0, EFD_CLOEXEC) };
	if (handshakes->ready_fd < 0 || handshakes->quit_fd < 0)
		g_error("no file descriptors are left");
	handshakes->thread = g_thread_new("handshakes", serve, handshakes);
	return handshakes;
}

void handshakes_free(struct handshakes *handshakes)
{
	eventfd_write(handshakes->quit_fd, 1);
	g_thread_join(handshakes->thread);
	g_clear_pointer(&handshakes->current, free_handshake);
	for (struct handshake *left; (left = g_queue_pop_head(&handshakes->waiting));) {
		if (left->header)
			shm_registry_release(left->header);
		handle_close(&left->connection.memory);
		free_handshake(left);
	}
	close(handshakes->ready_fd);
	close(handshakes->quit_fd);
	g_mutex_clear(&handshakes->mutex);
	g_free(handshakes);
}

int handshakes_fd(const struct handshakes *handshakes)
{
	return handshakes->ready_fd;
}

bool handshakes_take(struct handshakes *handshakes, struct shim_connection *connection)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&handshakes->mutex);

	g_clear_pointer(&handshakes->current, free_handshake);
	accept_all(handshakes);
	handshakes->current = g_queue_pop_head(&handshakes->waiting);
	if (handshakes->current)
		*connection = handshakes->current->connection;
	else
		eventfd_read(handshakes->ready_fd, &(eventfd_t){ 0 });
	return handshakes->current;
}
