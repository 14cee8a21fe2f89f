#include "ptrace/stopped.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/major.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/user.h>

#include "base/process_memory.h"

/* The minor numbers of /dev/zero, /dev/full, /dev/random and /dev/urandom. */
#define ENDLESS_DEVICES (1 << 5 | 1 << 7 | 1 << 8 | 1 << 9)

static bool get_registers(pid_t tid, struct user_regs_struct *registers)
{
	return ptrace(PTRACE_GETREGS, tid, NULL, registers) == 0 &&
	       registers->cs == CPU_USER_64_BIT_CS;
}

static struct cursor cursor_of(const struct user_regs_struct *saved)
{
	return (struct cursor){
		saved->rip,
		{ saved->rax, saved->rdx, saved->rcx, saved->rbx, saved->rsi, saved->rdi,
		  saved->rbp, saved->rsp, saved->r8, saved->r9, saved->r10, saved->r11, saved->r12,
		  saved->r13, saved->r14, saved->r15 },
		CPU_ALL_REGISTERS,
		(s64)saved->orig_rax >= 0 && saved->rcx == saved->rip ? CURSOR_IN_SYSCALL : 0
	};
}

struct cursor stopped_read_cursor(pid_t tid)
{
	struct user_regs_struct saved;

	return get_registers(tid, &saved) ? cursor_of(&saved) : (struct cursor){ 0 };
}

void stopped_read_registers(pid_t tid, struct sample_record *sample, struct blocked_thread *blocked)
{
	struct user_regs_struct saved;

	sample->native_end = get_registers(tid, &saved) ? WALK_WHOLE : WALK_NO_ROW;
	if (sample->native_end != WALK_WHOLE)
		return;

	u64 operation = saved.rsi & FUTEX_CMD_MASK;

	sample->cursor = cursor_of(&saved);
	blocked->thread_pointer = saved.fs_base;
	blocked->futex = saved.orig_rax == SYS_futex &&
					 (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET)
				 ? saved.rdi
				 : 0;
}

static bool may_restart(const struct user_regs_struct *saved, bool is_fresh)
{
	switch (saved->orig_rax) {
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
		return is_fresh || (int)saved->r10 < 0;
	case SYS_epoll_pwait2:
	case SYS_semtimedop:
		return is_fresh || !saved->r10;
	case SYS_rt_sigtimedwait:
		return is_fresh || !saved->rdx;
	case SYS_semop:
		return true;
	/* These fail with EINTR at a stop only on a socket that has a timeout. */
	case SYS_accept:
	case SYS_accept4:
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_connect:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_io_getevents:
		return is_fresh;
	default:
		return false;
	}
}

void stopped_restart_call(pid_t tid, bool is_fresh)
{
	struct user_regs_struct saved;

	if (!get_registers(tid, &saved) || (s64)saved.rax != -EINTR ||
	    !may_restart(&saved, is_fresh))
		return;
	saved.rax = -ERESTARTNOHAND;
	ptrace(PTRACE_SETREGS, tid, NULL, &saved);
}

void stopped_shorten_epoll(pid_t tid, int slept_ms)
{
	struct user_regs_struct saved;

	if (!get_registers(tid, &saved) || (s64)saved.rax != -EINTR || (int)saved.r10 <= 0 ||
	    (saved.orig_rax != SYS_epoll_wait && saved.orig_rax != SYS_epoll_pwait))
		return;
	saved.r10 = MAX((int)saved.r10 - slept_ms, 1);
	ptrace(PTRACE_SETREGS, tid, NULL, &saved);
}

static bool stat_descriptor(pid_t tid, int fd, struct stat *status)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", tid, fd);

	return stat(path, status) == 0;
}

static bool is_blocking(pid_t tid, int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fdinfo/%d", tid, fd), *text = NULL;
	const char *flags =
		g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, "flags:") : NULL;

	return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static bool is_endless_device(pid_t tid, int fd)
{
	struct stat file;

	return stat_descriptor(tid, fd, &file) && S_ISCHR(file.st_mode) &&
	       major(file.st_rdev) == MEM_MAJOR && minor(file.st_rdev) < 32 &&
	       ENDLESS_DEVICES >> minor(file.st_rdev) & 1;
}

/* A ptrace stop does not interrupt a write to a regular file, so a short one had another cause. */
static bool would_have_blocked(pid_t tid, int fd, u64 flags)
{
	struct stat file;

	return !(flags & MSG_DONTWAIT) && is_blocking(tid, fd) &&
	       !(stat_descriptor(tid, fd, &file) && S_ISREG(file.st_mode));
}

static u64 total_of_vectors(pid_t tid, u64 address, u64 count)
{
	struct iovec vectors[IOV_MAX];
	u64 total = 0;

	if (count > IOV_MAX || !memory_read(tid, vectors, count * sizeof(*vectors), address))
		return 0;
	for (u64 index = 0; index < count; index++)
		total += vectors[index].iov_len;
	return total;
}

static u64 total_of_message(pid_t tid, u64 address)
{
	struct msghdr message;

	return memory_read(tid, &message, sizeof(message), address)
		       ? total_of_vectors(tid, (u64)message.msg_iov, message.msg_iovlen)
		       : 0;
}

static enum stopped_transfer classify_transfer(pid_t tid, const struct user_regs_struct *saved)
{
	u64 done = saved->rax, wanted = saved->rdx, flags = 0;
	int fd = (int)saved->rdi;

	if ((s64)done <= 0)
		return TRANSFER_WHOLE;
	switch (saved->orig_rax) {
	case SYS_getrandom:
		return done < saved->rsi ? TRANSFER_REPEATED : TRANSFER_WHOLE;
	case SYS_read:
	case SYS_pread64:
		return done < wanted && is_endless_device(tid, fd) ? TRANSFER_REPEATED
								   : TRANSFER_WHOLE;
	case SYS_write:
		break;
	case SYS_writev:
		wanted = total_of_vectors(tid, saved->rsi, saved->rdx);
		break;
	case SYS_sendmsg:
		wanted = total_of_message(tid, saved->rsi);
		flags = saved->rdx;
		break;
	case SYS_recvfrom:
		wanted = saved->r10 & MSG_WAITALL ? wanted : 0;
		flags = saved->r10;
		break;
	case SYS_sendto:
		flags = saved->r10;
		break;
	default:
		return TRANSFER_WHOLE;
	}
	return done < wanted && would_have_blocked(tid, fd, flags) ? TRANSFER_CUT : TRANSFER_WHOLE;
}

enum stopped_transfer stopped_classify_transfer(pid_t tid, long *number)
{
	struct user_regs_struct saved;

	if (!get_registers(tid, &saved))
		return TRANSFER_WHOLE;
	*number = (long)saved.orig_rax;
	return classify_transfer(tid, &saved);
}

enum stopped_transfer stopped_repair_transfer(pid_t tid, bool may_repeat)
{
	struct user_regs_struct saved;
	enum stopped_transfer transfer =
		get_registers(tid, &saved) ? classify_transfer(tid, &saved) : TRANSFER_WHOLE;

	if (transfer == TRANSFER_WHOLE || (transfer == TRANSFER_REPEATED && !may_repeat))
		return TRANSFER_WHOLE;
	/*
	 * The thread may stop again before it runs. Clear the number, so that it counts only once.
	 */
	if (transfer == TRANSFER_CUT)
		saved.orig_rax = -1;
	else
		saved.rax = -ERESTARTNOINTR;
	ptrace(PTRACE_SETREGS, tid, NULL, &saved);
	return transfer;
}

bool stopped_read_interrupted_call(pid_t tid, long *number, uint64_t arguments[6])
{
	struct user_regs_struct saved;

	if (!get_registers(tid, &saved) || (s64)saved.orig_rax < 0 || -saved.rax < ERESTARTSYS ||
	    -saved.rax > ERESTART_RESTARTBLOCK)
		return false;
	*number = (long)saved.orig_rax;
	memcpy(arguments,
	       (const uint64_t[]){ saved.rdi, saved.rsi, saved.rdx, saved.r10, saved.r8, saved.r9 },
	       6 * sizeof(*arguments));
	return true;
}

bool stopped_call_has_failed(pid_t tid)
{
	struct user_regs_struct saved;

	return get_registers(tid, &saved) && (s64)saved.orig_rax >= 0 && (s64)saved.rax == -EINTR;
}

bool stopped_is_in_call(pid_t tid)
{
	struct user_regs_struct saved;

	return get_registers(tid, &saved) && (s64)saved.orig_rax >= 0;
}
