#include "shim/base/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "counters/clock.h"
#include "shim/base/limits.h"
#include "shim/base/status.h"

/* This file uses syscall() where the C library's wrapper is a cancellation point. */

/* How long to wait for an `owner` when seccomp may forbid connecting to the shim server. */
#define FILTERED_TIMEOUT_NS 10000000000ULL

/* Allocation sampling needs only the header, and none of the tables. */
static size_t bytes_to_map(const struct shim_settings *settings)
{
	return settings->sample_bytes ? offsetof(struct shared_memory, threads)
				      : sizeof(struct shared_memory);
}

static int digit_value(char digit)
{
	return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

bool channel_read_settings(struct shim_settings *settings)
{
	const char *text = getenv(SHIM_VARIABLE);
	u8 *bytes = memset(settings, 0, sizeof(*settings));

	/* Stop short of the end of `patterns`, so that the list stays terminated. */
	for (size_t at = 0;
	     text && text[0] && text[1] && at < offsetof(struct shim_settings, thread_names) - 8;
	     text += 2)
		bytes[at++] = (u8)(digit_value(text[0]) * 16 + digit_value(text[1]));
	return settings->size == sizeof(*settings) && settings->tid_count <= SHIM_TIDS_MAX;
}

enum channel_access channel_check(const struct shim_settings *settings, char name[COMM_BYTES])
{
	struct status status;

	if (!status_read(0, &status))
		return errno == EMFILE || errno == ENFILE ? CHANNEL_UNDECIDED : CHANNEL_FILTERED;
	if (status.seccomp_filters > settings->seccomp_filters)
		return CHANNEL_FILTERED;
	if (name)
		memcpy(name, status.name, sizeof(status.name));
	return CHANNEL_ALLOWED;
}

/* This does not wait for transect: the kernel queues the connection and its message. */
static int connect_to_server(const struct shim_settings *settings)
{
	struct sockaddr_un address = { AF_UNIX };
	size_t length = strnlen(settings->socket_name, SHIM_NAME_BYTES);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	memcpy(address.sun_path + 1, settings->socket_name, length);
	if (fd < 0 || syscall(SYS_connect, fd, &address,
			      offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0)
		return fd;
	syscall(SYS_close, fd);
	return -1;
}

/* Closes `server`. `memory` is the memfd to pass, or -1. */
static bool send_hello(int server, const struct shim_settings *settings, int memory, int failure)
{
	struct shim_hello hello = { .time_ns = counters_clock_read(&settings->clock),
				    .code = (u64)channel_open,
				    .failure = failure };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &hello, sizeof(hello) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = memory < 0 ? 0 : sizeof(control) };

	memcpy(hello.secret, settings->secret, sizeof(hello.secret));
	memcpy(CMSG_DATA(&control.header), &memory, sizeof(memory));

	bool sent = syscall(SYS_sendmsg, server, &message, MSG_NOSIGNAL) > 0;

	syscall(SYS_close, server);
	return sent;
}

/* Returns -1, with errno, on failure. */
static int create_memfd(size_t mapped_bytes)
{
	if (!limits_allow_shm(mapped_bytes)) {
		errno = ENOMEM;
		return -1;
	}
	/* Exceeding RLIMIT_FSIZE would raise SIGXFSZ. */
	if (limits_get(RLIMIT_FSIZE) < sizeof(struct shared_memory)) {
		errno = EFBIG;
		return -1;
	}

	/* glibc's headers would make fcntl() a function that musl lacks. */
	int fd = (int)syscall(SYS_memfd_create, "transect", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || (ftruncate(fd, sizeof(struct shared_memory)) == 0 &&
		       syscall(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0))
		return fd;
	syscall(SYS_close, fd);
	return -1;
}

struct shared_memory *channel_open(const struct shim_settings *settings,
				   struct shared_memory *earlier)
{
	int server = connect_to_server(settings);

	if (server < 0)
		return NULL;

	int memory = create_memfd(bytes_to_map(settings));
	int flags = MAP_SHARED | (earlier ? MAP_FIXED : 0);
	void *shm = memory < 0 ? MAP_FAILED
			       : (void *)syscall(SYS_mmap, earlier, bytes_to_map(settings),
						 PROT_READ | PROT_WRITE, flags, memory, 0L);

	if (shm == MAP_FAILED) {
		send_hello(server, settings, -1, errno);
		shm = NULL;
		/* Before Linux 6.12, a fixed mapping that fails may have unmapped the old one. */
		if (earlier && memory >= 0)
			channel_make_private(settings, earlier);
		errno = ECANCELED;
	} else if (send_hello(server, settings, memory, 0)) {
		madvise(shm, bytes_to_map(settings), MADV_DONTDUMP);
	} else {
		(earlier ? channel_make_private : channel_close)(settings, shm);
		shm = NULL;
	}
	if (memory >= 0)
		syscall(SYS_close, memory);
	return shm;
}

void channel_close(const struct shim_settings *settings, struct shared_memory *shm)
{
	syscall(SYS_munmap, shm, bytes_to_map(settings));
}

void channel_make_private(const struct shim_settings *settings, struct shared_memory *shm)
{
	syscall(SYS_mmap, shm, bytes_to_map(settings), PROT_READ | PROT_WRITE,
		MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0L);
}

bool channel_server_is_alive(const struct shim_settings *settings)
{
	int server = connect_to_server(settings);

	if (server >= 0)
		syscall(SYS_close, server);
	return server >= 0 || errno != ECONNREFUSED;
}

void channel_refuse(const struct shim_settings *settings, int code)
{
	int server = connect_to_server(settings);

	if (server >= 0)
		send_hello(server, settings, -1, code);
}

struct channel_timer channel_start_timer(const struct shim_settings *settings, u64 first_ns)
{
	u64 now_ns = counters_clock_read(&settings->clock);

	return (struct channel_timer){ now_ns, now_ns + first_ns };
}

u32 channel_owner(const struct shim_settings *settings, struct shared_memory *shm,
		  struct channel_timer *timer)
{
	u32 owner = __atomic_load_n(&shm->owner, __ATOMIC_ACQUIRE);
	u64 now_ns = owner ? 0 : counters_clock_read(&settings->clock);

	if (owner || now_ns < timer->next_ns)
		return owner;
	timer->next_ns = now_ns + (now_ns - timer->opened_ns);

	enum channel_access access = channel_check(settings, NULL);
	bool gives_up =
		access == CHANNEL_FILTERED && now_ns - timer->opened_ns > FILTERED_TIMEOUT_NS;

	if (gives_up)
		shm->losses[SHM_LOST_FILTERED] = 1;
	if (gives_up || (access == CHANNEL_ALLOWED && !channel_server_is_alive(settings)))
		__atomic_compare_exchange_n(&shm->owner, &owner, SHM_RELEASED, false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	return __atomic_load_n(&shm->owner, __ATOMIC_ACQUIRE);
}
