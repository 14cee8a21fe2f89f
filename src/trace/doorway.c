#include "trace/doorway.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "process/procfs.h"

#define BACKLOG 4096
/* Beyond so many that have yet to speak, the oldest is dropped. */
#define CALLERS_MAX 512
#define TURNS_MAX 256

struct doorway {
	const struct shim_settings *settings;
	int epoll_fd;
	GHashTable *namespaces; /* their inodes */
	GMutex mutex; /* for these two */
	GQueue listeners, callers;
};

static void watch(struct doorway *doorway, GQueue *queue, int fd)
{
	epoll_ctl(doorway->epoll_fd, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ EPOLLIN, { .fd = fd } });
	g_queue_push_tail(queue, GINT_TO_POINTER(fd));
}

static bool listen_here(struct doorway *doorway)
{
	struct sockaddr_un address = { AF_UNIX };
	size_t length =
		g_strlcpy(address.sun_path + 1, doorway->settings->socket_name, SHIM_NAME_BYTES);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 &&
	    bind(fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0 &&
	    listen(fd, BACKLOG) == 0) {
		watch(doorway, &doorway->listeners, fd);
		return true;
	}
	if (fd >= 0)
		close(fd);
	return false;
}

struct doorway *doorway_new(const struct shim_settings *settings, GError **error)
{
	struct doorway *doorway = g_new(struct doorway, 1);
	struct stat own = { 0 };

	*doorway = (struct doorway){ settings, epoll_create1(EPOLL_CLOEXEC),
				     g_hash_table_new(NULL, NULL) };
	stat("/proc/self/ns/net", &own);
	g_hash_table_add(doorway->namespaces, GSIZE_TO_POINTER(own.st_ino));
	if (doorway->epoll_fd < 0 || !listen_here(doorway)) {
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot listen for the shim: %s\nUnix sockets must be allowed.",
			    g_strerror(errno));
		g_clear_pointer(&doorway, doorway_free);
	}
	return doorway;
}

static void close_pointer(void *fd)
{
	close(GPOINTER_TO_INT(fd));
}

void doorway_free(struct doorway *doorway)
{
	if (!doorway)
		return;
	g_queue_clear_full(&doorway->listeners, close_pointer);
	g_queue_clear_full(&doorway->callers, close_pointer);
	g_hash_table_unref(doorway->namespaces);
	g_mutex_clear(&doorway->mutex);
	close(doorway->epoll_fd);
	g_free(doorway);
}

bool doorway_open_to(struct doorway *doorway, pid_t pid)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&doorway->mutex);
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/net", procfs_live_thread(pid));
	int namespace = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	bool listens =
		namespace >= 0 && fstat(namespace, &status) == 0 &&
		(g_hash_table_contains(doorway->namespaces, GSIZE_TO_POINTER(status.st_ino)) ||
		 (setns(namespace, CLONE_NEWNET) == 0 && listen_here(doorway)));

	if (listens)
		g_hash_table_add(doorway->namespaces, GSIZE_TO_POINTER(status.st_ino));
	if (namespace >= 0)
		close(namespace);
	return listens;
}

int doorway_fd(const struct doorway *doorway)
{
	return doorway->epoll_fd;
}

static void hang_up(struct doorway *doorway, int fd)
{
	g_queue_remove(&doorway->callers, GINT_TO_POINTER(fd));
	close(fd);
}

static bool hear(const struct doorway *doorway, int fd, struct arrival *arrival)
{
	struct shim_greeting greeting;
	/* There is room for one descriptor only, and the kernel drops any more. */
	union {
		struct cmsghdr header;
		char bytes[CMSG_LEN(sizeof(int))];
	} control = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &greeting, sizeof(greeting) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control.bytes) };
	socklen_t size = sizeof(arrival->sender);
	bool is_whole = recvmsg(fd, &message, MSG_CMSG_CLOEXEC) == sizeof(greeting);

	arrival->memory = -1;
	if (control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len == CMSG_LEN(sizeof(int)))
		memcpy(&arrival->memory, CMSG_DATA(&control.header), sizeof(int));
	if (is_whole &&
	    memcmp(greeting.secret, doorway->settings->secret, SHIM_SECRET_BYTES) == 0 &&
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &arrival->sender, &size) == 0) {
		arrival->time_ns = greeting.time_ns;
		arrival->code = greeting.code;
		arrival->failure = greeting.failure ?: arrival->memory < 0 ? EMFILE : 0;
		return true;
	}
	if (arrival->memory >= 0)
		close(arrival->memory);
	return false;
}

bool doorway_take(struct doorway *doorway, struct arrival *arrival)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&doorway->mutex);
	struct epoll_event event;

	for (int turn = 0; turn < TURNS_MAX && epoll_wait(doorway->epoll_fd, &event, 1, 0) == 1;
	     turn++) {
		int fd = event.data.fd;

		if (!g_queue_find(&doorway->listeners, GINT_TO_POINTER(fd))) {
			bool heard = hear(doorway, fd, arrival);

			hang_up(doorway, fd);
			if (heard)
				return true;
		} else if ((fd = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0) {
			watch(doorway, &doorway->callers, fd);
		}
		if (doorway->callers.length > CALLERS_MAX)
			hang_up(doorway, GPOINTER_TO_INT(g_queue_peek_head(&doorway->callers)));
	}
	return false;
}
