#include "inject/shim_server.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file/handle.h"
#include "base/procfs.h"

#define BACKLOG 4096
/* If more clients than this have yet to send their hello, the oldest is dropped. */
#define CLIENTS_MAX 512
#define EVENTS_MAX 256

struct shim_server {
	const struct shim_settings *settings;
	int epoll_fd;
	GHashTable *namespaces; /* the inodes of the network namespaces listened in */
	GMutex mutex; /* for these two */
	GQueue listeners, clients;
};

static void add_to_epoll(struct shim_server *shim_server, GQueue *queue, int fd)
{
	epoll_ctl(shim_server->epoll_fd, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ EPOLLIN, { .fd = fd } });
	g_queue_push_tail(queue, GINT_TO_POINTER(fd));
}

static bool listen_here(struct shim_server *shim_server)
{
	struct sockaddr_un address = { AF_UNIX };
	size_t length = g_strlcpy(address.sun_path + 1, shim_server->settings->socket_name,
				  SHIM_NAME_BYTES);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 &&
	    bind(fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0 &&
	    listen(fd, BACKLOG) == 0) {
		add_to_epoll(shim_server, &shim_server->listeners, fd);
		return true;
	}
	handle_close(&fd);
	return false;
}

struct shim_server *shim_server_new(const struct shim_settings *settings, GError **error)
{
	struct shim_server *shim_server = g_new(struct shim_server, 1);
	struct stat own = { 0 };

	*shim_server = (struct shim_server){ settings, epoll_create1(EPOLL_CLOEXEC),
					     g_hash_table_new(NULL, NULL) };
	stat("/proc/self/ns/net", &own);
	g_hash_table_add(shim_server->namespaces, GSIZE_TO_POINTER(own.st_ino));
	if (shim_server->epoll_fd < 0 || !listen_here(shim_server)) {
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot listen for the shim: %s\nUnix sockets must be allowed.",
			    g_strerror(errno));
		g_clear_pointer(&shim_server, shim_server_free);
	}
	return shim_server;
}

static void close_pointer(void *fd)
{
	close(GPOINTER_TO_INT(fd));
}

void shim_server_free(struct shim_server *shim_server)
{
	if (!shim_server)
		return;
	g_queue_clear_full(&shim_server->listeners, close_pointer);
	g_queue_clear_full(&shim_server->clients, close_pointer);
	g_hash_table_unref(shim_server->namespaces);
	g_mutex_clear(&shim_server->mutex);
	close(shim_server->epoll_fd);
	g_free(shim_server);
}

bool shim_server_open_to(struct shim_server *shim_server, pid_t pid)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shim_server->mutex);
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/net", procfs_live_thread(pid));
	AUTO_CLOSE int namespace = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	bool listens =
		namespace >= 0 && fstat(namespace, &status) == 0 &&
		(g_hash_table_contains(shim_server->namespaces, GSIZE_TO_POINTER(status.st_ino)) ||
		 (setns(namespace, CLONE_NEWNET) == 0 && listen_here(shim_server)));

	if (listens)
		g_hash_table_add(shim_server->namespaces, GSIZE_TO_POINTER(status.st_ino));
	return listens;
}

int shim_server_fd(const struct shim_server *shim_server)
{
	return shim_server->epoll_fd;
}

static void close_client(struct shim_server *shim_server, int fd)
{
	g_queue_remove(&shim_server->clients, GINT_TO_POINTER(fd));
	close(fd);
}

static bool read_hello(const struct shim_server *shim_server, int fd,
		       struct shim_connection *connection)
{
	struct shim_hello hello;
	/* There is room for one descriptor only, and the kernel drops any more. */
	union {
		struct cmsghdr header;
		char bytes[CMSG_LEN(sizeof(int))];
	} control = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &hello, sizeof(hello) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control.bytes) };
	socklen_t size = sizeof(connection->sender);
	bool is_whole = recvmsg(fd, &message, MSG_CMSG_CLOEXEC) == sizeof(hello);

	connection->memory = -1;
	if (control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len == CMSG_LEN(sizeof(int)))
		memcpy(&connection->memory, CMSG_DATA(&control.header), sizeof(int));
	if (is_whole &&
	    memcmp(hello.secret, shim_server->settings->secret, SHIM_SECRET_BYTES) == 0 &&
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &connection->sender, &size) == 0) {
		connection->time_ns = hello.time_ns;
		connection->code = hello.code;
		connection->failure = hello.failure ?: connection->memory < 0 ? EMFILE : 0;
		return true;
	}
	handle_close(&connection->memory);
	return false;
}

bool shim_server_take(struct shim_server *shim_server, struct shim_connection *connection)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shim_server->mutex);
	struct epoll_event event;

	for (int count = 0;
	     count < EVENTS_MAX && epoll_wait(shim_server->epoll_fd, &event, 1, 0) == 1; count++) {
		int fd = event.data.fd;

		if (!g_queue_find(&shim_server->listeners, GINT_TO_POINTER(fd))) {
			bool has_hello = read_hello(shim_server, fd, connection);

			close_client(shim_server, fd);
			if (has_hello)
				return true;
		} else if ((fd = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0) {
			add_to_epoll(shim_server, &shim_server->clients, fd);
		}
		if (shim_server->clients.length > CLIENTS_MAX)
			close_client(shim_server,
				     GPOINTER_TO_INT(g_queue_peek_head(&shim_server->clients)));
	}
	return false;
}
