#include "ptrace/blocked_call.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "abi/platform.h"
#include "base/clock.h"
#include "base/file/handle.h"
#include "base/file/mapping.h"
#include "base/procfs.h"
#include "ptrace/sleep_time.h"
#include "ptrace/stopped.h"

/* A wait may be restarted with its full timeout if it has lasted no longer than this. */
#define FRESH_NS (3 * NS_PER_MS)

enum call_kind {
	CALL_UNKNOWN,
	CALL_WAIT, /* the kernel restarts it after a stop */
	CALL_RECEIVE, /* the same, unless it is on a socket that has a timeout */
	CALL_EPOLL, /* fails with EINTR; its timeout is in milliseconds */
	CALL_TIMED, /* fails with EINTR; it takes a pointer to its timeout */
	CALL_SEND,
};

struct known_call {
	long number;
	enum call_kind kind;
	int argument; /* the index of the timeout, or of the flags for CALL_RECEIVE; 0 if none */
};

static const struct known_call known_calls[] = {
	{ SYS_clock_nanosleep, CALL_WAIT },
	{ SYS_fcntl, CALL_WAIT },
	{ SYS_flock, CALL_WAIT },
	{ SYS_futex, CALL_WAIT },
	{ SYS_futex_waitv, CALL_WAIT },
	{ SYS_mq_timedreceive, CALL_WAIT },
	{ SYS_msgrcv, CALL_WAIT },
	{ SYS_nanosleep, CALL_WAIT },
	{ SYS_ppoll, CALL_WAIT },
	{ SYS_pselect6, CALL_WAIT },
	{ SYS_restart_syscall, CALL_WAIT },
	{ SYS_rt_sigsuspend, CALL_WAIT },
	{ SYS_wait4, CALL_WAIT },
	{ SYS_waitid, CALL_WAIT },
	{ SYS_accept, CALL_RECEIVE },
	{ SYS_accept4, CALL_RECEIVE },
	{ SYS_connect, CALL_RECEIVE },
	{ SYS_read, CALL_RECEIVE },
	{ SYS_readv, CALL_RECEIVE },
	{ SYS_recvfrom, CALL_RECEIVE, 3 },
	{ SYS_recvmsg, CALL_RECEIVE, 2 },
	{ SYS_epoll_pwait, CALL_EPOLL, 3 },
	{ SYS_epoll_pwait2, CALL_TIMED, 3 },
	{ SYS_io_getevents, CALL_TIMED, 4 },
	{ SYS_rt_sigtimedwait, CALL_TIMED, 2 },
	{ SYS_semop, CALL_TIMED },
	{ SYS_semtimedop, CALL_TIMED, 3 },
	{ SYS_sendfile, CALL_SEND },
	{ SYS_sendmmsg, CALL_SEND },
	{ SYS_sendmsg, CALL_SEND },
	{ SYS_sendto, CALL_SEND },
	{ SYS_splice, CALL_SEND },
	{ SYS_write, CALL_SEND },
	{ SYS_writev, CALL_SEND },
#ifdef SYS_poll /* newer architectures have none of these */
	{ SYS_pause, CALL_WAIT },
	{ SYS_poll, CALL_WAIT },
	{ SYS_select, CALL_WAIT },
	{ SYS_epoll_wait, CALL_EPOLL, 3 },
#endif
};

static struct known_call find_known_call(long number)
{
	for (size_t index = 0; index < G_N_ELEMENTS(known_calls); index++)
		if (known_calls[index].number == number)
			return known_calls[index];
	return (struct known_call){ number, CALL_UNKNOWN };
}

bool blocked_call_is_idle(long number, const uint64_t arguments[6])
{
	enum call_kind kind = find_known_call(number).kind;

	/* glibc's condition variables and semaphores use this; its mutexes use FUTEX_WAIT. */
	if (number == SYS_futex)
		return (arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
	return kind != CALL_UNKNOWN && kind != CALL_SEND;
}

static bool is_runnable(pid_t tid)
{
	struct procfs_thread thread;

	return !procfs_read_thread(tid, &thread) || thread.state == 'R';
}

/*
 * /proc/TID/syscall shows no call for a runnable thread. But it may have been woken halfway through
 * a transfer, or by a socket's timeout, which a stop would turn into EINTR. Root can check its
 * kernel stack. Other users wait until it has run, by when it has left such a call or blocked
 * again.
 */
static enum stop_effect effect_on_runnable(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/stack", tid),
			*stack = procfs_read_file(path);

	if (stack)
		return strstr(stack, PLATFORM_KERNEL_SYSCALL_FUNCTION) ? STOP_TOO_SOON
								       : STOP_HARMLESS;
	return sleep_time_await_run(tid) && is_runnable(tid) ? STOP_HARMLESS : STOP_TOO_SOON;
}

static char *network_class(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", tid),
			*text = procfs_read_file(path);
	const char *line = text ? strstr(text, ":net_") : NULL;

	return line ? g_strndup(line, strcspn(line, "\n")) : NULL;
}

/* A socket that cannot be inspected is assumed to have a timeout. */
static enum stop_effect effect_on_socket(pid_t tid, int fd, int timeout_option)
{
	g_autofree char *ours = network_class(getpid()), *theirs = network_class(tid);
	/* pidfd_getfd() moves a socket into the caller's net_cls and net_prio cgroups. */
	int copy =
		g_strcmp0(ours, theirs) ? -1 : handle_copy_descriptor(procfs_process_of(tid), fd);
	int low_water_bytes = 1;
	struct timeval timeout = { 1 };

	if (copy >= 0) {
		getsockopt(copy, SOL_SOCKET, timeout_option, &timeout,
			   &(socklen_t){ sizeof(timeout) });
		getsockopt(copy, SOL_SOCKET, SO_RCVLOWAT, &low_water_bytes,
			   &(socklen_t){ sizeof(int) });
		close(copy);
	}
	if (low_water_bytes > 1)
		return STOP_CUTS_TRANSFER;
	return timeout.tv_sec || timeout.tv_usec ? STOP_RESETS_TIMEOUT : STOP_HARMLESS;
}

static enum stop_effect effect_on_terminal(pid_t tid, int fd)
{
	int copy = handle_copy_descriptor(procfs_process_of(tid), fd);
	struct termios modes = { .c_lflag = ICANON };

	if (copy >= 0) {
		tcgetattr(copy, &modes);
		close(copy);
	}
	if (modes.c_lflag & ICANON || modes.c_cc[VMIN] == 1)
		return STOP_HARMLESS;
	return modes.c_cc[VMIN] ? STOP_CUTS_TRANSFER : STOP_RESETS_TIMEOUT;
}

struct library_search {
	uint64_t address;
	bool is_found;
};

static void match_c_library(const struct mapping *mapping, void *context)
{
	struct library_search *search = context;

	if (mapping->start <= search->address && search->address < mapping->end)
		search->is_found = strstr(mapping->path, "/libc.so") ||
				   strstr(mapping->path, "/libc-2.") ||
				   strstr(mapping->path, "/ld-musl-");
}

/* Unlike libc, an inline system call may rely on the timeout's register being preserved. */
static bool is_in_c_library(pid_t tid, uint64_t pc)
{
	struct library_search search = { pc };

	mapping_list(tid, match_c_library, &search);
	return search.is_found;
}

/* `timeout_ms` is 0 unless the wait can be restarted with a shorter timeout. */
static enum stop_effect effect_on_timeout(pid_t tid, struct blocked_call *call, int timeout_ms)
{
	struct sleep_time slept;

	if (!sleep_time_read(tid, &slept))
		return STOP_RESETS_TIMEOUT;
	if (slept.ns <= FRESH_NS)
		return STOP_NEEDS_RESTART;
	if (slept.ns + FRESH_NS >= timeout_ms * NS_PER_MS ||
	    (call->pc && !is_in_c_library(tid, call->pc)))
		return STOP_RESETS_TIMEOUT;
	call->slept_ms = (int)(slept.ns / NS_PER_MS);
	call->switches = slept.switches;
	return STOP_NEEDS_RESTART;
}

static enum stop_effect effect_on_receive(pid_t tid, struct blocked_call *call, uint64_t flags)
{
	int fd = (int)call->arguments[0];
	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", tid, fd),
			*name = g_file_read_link(path, NULL);

	if (flags & MSG_WAITALL)
		return STOP_CUTS_TRANSFER;
	/* On FUSE and network file systems, a stop can make a read of a regular file fail. */
	if (!name || g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return STOP_UNKNOWN;

	enum stop_effect effect = STOP_HARMLESS;

	if (g_str_has_prefix(name, "socket:"))
		effect = effect_on_socket(tid, fd,
					  call->number == SYS_connect ? SO_SNDTIMEO : SO_RCVTIMEO);
	else if (g_str_has_prefix(name, "/dev/tty") || g_str_has_prefix(name, "/dev/pts/"))
		effect = effect_on_terminal(tid, fd);
	return effect == STOP_RESETS_TIMEOUT ? effect_on_timeout(tid, call, 0) : effect;
}

static enum stop_effect effect_on(pid_t tid, struct blocked_call *call)
{
	struct known_call known = find_known_call(call->number);
	uint64_t argument = known.argument ? call->arguments[known.argument] : 0;

	switch (known.kind) {
	case CALL_WAIT:
		return STOP_HARMLESS;
	case CALL_RECEIVE:
		return effect_on_receive(tid, call, argument);
	case CALL_EPOLL:
		return (int)argument <= 0 ? STOP_NEEDS_RESTART
					  : effect_on_timeout(tid, call, (int)argument);
	case CALL_TIMED:
		return argument ? effect_on_timeout(tid, call, 0) : STOP_NEEDS_RESTART;
	case CALL_SEND:
		return STOP_CUTS_TRANSFER;
	default:
		return STOP_UNKNOWN;
	}
}

/* With CAP_SYS_PTRACE alone, another user's /proc/TID/syscall is unreadable, but wchan is not. */
static enum stop_effect effect_by_wait_channel(pid_t tid, struct blocked_call *call)
{
	static const char *const resumed[] = { "futex",	    "poll",    "select",     "nanosleep",
					       "pipe_read", "do_wait", "sigsuspend", "pause" };
	g_autofree char *path = g_strdup_printf("/proc/%d/wchan", tid),
			*function = procfs_read_file(path);

	if (function && (strstr(function, "ep_poll") || strstr(function, "epoll")))
		return effect_on_timeout(tid, call, G_MAXINT);
	for (size_t index = 0; function && index < G_N_ELEMENTS(resumed); index++)
		if (strstr(function, resumed[index]))
			return STOP_HARMLESS;
	return STOP_UNKNOWN;
}

struct blocked_call blocked_call_read(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/syscall", tid),
			*text = procfs_read_file(path);
	struct blocked_call call = { .is_blocked = text ? !g_str_has_prefix(text, "running")
							: !is_runnable(tid) };
	char *at = text;

	if (!call.is_blocked || !text) {
		call.effect = call.is_blocked ? effect_by_wait_channel(tid, &call)
					      : effect_on_runnable(tid);
		return call;
	}
	/* Outside a system call the number is -1, and no arguments follow it. */
	call.number = strtol(at, &at, 10);
	for (size_t index = 0; call.number >= 0 && index < G_N_ELEMENTS(call.arguments); index++)
		call.arguments[index] = strtoull(at, &at, 0);
	call.sp = strtoull(at, &at, 0);
	call.pc = strtoull(at, &at, 0);
	call.effect = effect_on(tid, &call);
	return call;
}

void blocked_call_restart(pid_t tid, const struct blocked_call *call)
{
	/*
	 * If the thread has switched more often than for our stop, it is in a later wait, whose
	 * timeout needs no adjusting. Read the registers first: ptrace then waits until the stop's
	 * context switch has happened.
	 */
	if (call->slept_ms && is_in_c_library(tid, stopped_read_cursor(tid).pc) &&
	    sleep_time_switches(tid) == call->switches + 1)
		stopped_shorten_epoll(tid, call->slept_ms);
	stopped_restart_call(tid, true);
}
