#include "inject/remote_call/remote_call.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/user.h>

#include "base/clock.h"
#include "base/process_memory.h"
#include "ptrace/stopped.h"

#define CALL_TIMEOUT_NS (10 * NS_PER_SECOND)
#define SYSTEM_CALL_BYTES 2
#define FLAG_DIRECTION 0x400
#define ERRNO_MAX 4095

/* The offset of XCR0 in the XSAVE area that ptrace returns. */
#define VECTORS_FEATURES_OFFSET 464
/* The XSAVE features that no call modifies: PKRU and the AMX tiles. */
#define UNTOUCHED_FEATURES (1ULL << 9 | 1ULL << 17 | 1ULL << 18)

/* The remote stack, from the top: vector registers, pushed data, struct stub_frame, the callee. */
#define PUSH_OFFSET (STUB_VECTORS_OFFSET - 0x4000)
#define FRAME_OFFSET (PUSH_OFFSET - 256)

struct stub_frame {
	u64 rbp, r12, r13, r14, r15, flags; /* the stub pops these at the end */
	u64 function; /* the stub clears this after the call */
	u64 first, second;
	u64 locks, locks_end, try_lock, unlock;
	u64 result;
	/* At the end, the stub stores the state at the address. */
	u64 dlerror_address, dlerror_state;
	u64 spare; /* replaces errno and the dlerror() state until their addresses are known */
};

_Static_assert(offsetof(struct stub_frame, function) == STUB_FRAME_FUNCTION * sizeof(u64) &&
		       offsetof(struct stub_frame, result) == STUB_FRAME_RESULT * sizeof(u64),
	       "stub_frame and stub_layout.h differ");

struct remote_call {
	struct held_thread *thread;
	struct remote_setup setup;
	struct user_regs_struct saved;
	u64 saved_mask;
	u64 stack, pushed_bytes, vector_features, errno_address;
	u64 dlerror_address, dlerror_state;
	int errno_value, fd;
	/* The thread did not stop where expected, and must finish the stub alone. */
	bool is_unattended;
};

static bool get_registers(const struct held_thread *thread, struct user_regs_struct *registers)
{
	return ptrace(PTRACE_GETREGS, thread->tid, NULL, registers) == 0;
}

static bool set_registers(const struct held_thread *thread,
			  const struct user_regs_struct *registers)
{
	return ptrace(PTRACE_SETREGS, thread->tid, NULL, registers) == 0;
}

static bool set_mask(const struct held_thread *thread, u64 mask)
{
	return ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(mask), &mask) == 0;
}

/* The state to resume with. It restarts an interrupted system call as the kernel would have. */
static struct stub_data resume_state(const struct user_regs_struct *saved, u64 mask)
{
	struct stub_data data = { .mask = mask,
				  .rip = saved->rip,
				  .rsp = saved->rsp,
				  .rax = saved->rax,
				  .rbx = saved->rbx,
				  .rcx = saved->rcx,
				  .rdx = saved->rdx,
				  .rsi = saved->rsi,
				  .rdi = saved->rdi,
				  .r8 = saved->r8,
				  .r9 = saved->r9,
				  .r10 = saved->r10,
				  .r11 = saved->r11 };

	if ((s64)saved->orig_rax >= 0 && -saved->rax >= ERESTARTSYS &&
	    -saved->rax <= ERESTART_RESTARTBLOCK) {
		data.rax = -saved->rax == ERESTART_RESTARTBLOCK ? SYS_restart_syscall
								: saved->orig_rax;
		data.rip -= SYSTEM_CALL_BYTES;
		data.ends_by_handler = -saved->rax == ERESTARTNOHAND;
	}
	return data;
}

/* Makes the system call fail with EPERM. Some filters kill for a skipped call, so run getpid(). */
static bool deny_call(struct remote_call *remote, u64 end_ns)
{
	struct __ptrace_syscall_info call;

	return ptrace(PTRACE_POKEUSER, remote->thread->tid,
		      offsetof(struct user_regs_struct, orig_rax), (long)SYS_getpid) == 0 &&
	       held_thread_step(remote->thread, &call, end_ns) &&
	       ptrace(PTRACE_POKEUSER, remote->thread->tid, offsetof(struct user_regs_struct, rax),
		      (long)-EPERM) == 0;
}

/* Runs the thread until it returns from the system call just before `label`. */
static bool run_to(struct remote_call *remote, const u8 *label, struct user_regs_struct *registers)
{
	u64 end_ns = clock_now_ns() + CALL_TIMEOUT_NS;
	struct __ptrace_syscall_info call;

	remote->is_unattended = true;
	do {
		if (!held_thread_step(remote->thread, &call, end_ns))
			return false;
		if (call.op == PTRACE_SYSCALL_INFO_ENTRY && remote->setup.filters &&
		    seccomp_filters_run(remote->setup.filters, call.entry.nr, call.entry.args,
					call.instruction_pointer) == VERDICT_KILLS &&
		    !deny_call(remote, end_ns))
			return false;
	} while (call.op != PTRACE_SYSCALL_INFO_EXIT ||
		 call.instruction_pointer != stub_address(remote->setup.stub, label));
	remote->is_unattended = false;
	return get_registers(remote->thread, registers);
}

static bool map_stack(struct remote_call *remote)
{
	struct user_regs_struct registers = remote->saved;

	registers.rip = stub_address(remote->setup.stub, stub_map);
	registers.orig_rax = -1;
	registers.rax = SYS_mmap;
	registers.rdi = 0;
	registers.rsi = STUB_STACK_BYTES;
	registers.rdx = PROT_READ | PROT_WRITE;
	registers.r10 = MAP_PRIVATE | MAP_ANONYMOUS;
	registers.r8 = -1;
	registers.r9 = 0;
	/* Set the registers before the mask: only a thread in the stub restores its own mask. */
	remote->is_unattended = true;
	if (!set_registers(remote->thread, &registers) ||
	    !set_mask(remote->thread, ~(1ULL << (remote->setup.library_signal - 1))) ||
	    !run_to(remote, stub_mapped, &registers))
		return false;
	if (-registers.rax <= ERRNO_MAX) {
		errno = (int)-registers.rax;
		return false;
	}
	remote->stack = registers.rax;
	return stub_note_stack(remote->setup.stub, remote->thread, remote->stack);
}

static bool save_vectors(struct remote_call *remote)
{
	u8 vectors[STUB_VECTORS_BYTES];
	struct iovec part = { vectors, sizeof(vectors) };

	if (ptrace(PTRACE_GETREGSET, remote->thread->tid, (long)NT_X86_XSTATE, &part) == 0) {
		memcpy(&remote->vector_features, vectors + VECTORS_FEATURES_OFFSET, sizeof(u64));
		remote->vector_features &= ~UNTOUCHED_FEATURES;
	} else if (errno != ENODEV ||
		   ptrace(PTRACE_GETREGSET, remote->thread->tid, (long)NT_PRFPREG, &part) < 0) {
		/* ENODEV means a CPU without XSAVE, as in some virtual machines. */
		return false;
	}
	return held_thread_write(remote->thread, remote->stack + STUB_VECTORS_OFFSET, vectors,
				 part.iov_len);
}

/* dlopen() changes errno, and would free a dlerror() message that the program may still need. */
static bool save_thread_locals(struct remote_call *remote)
{
	const struct held_thread *thread = remote->thread;
	u64 address, unused;

	remote->errno_address = remote->dlerror_address =
		remote->stack + FRAME_OFFSET + offsetof(struct stub_frame, spare);
	if (!remote_call(remote, NULL, remote->setup.errno_location, 0, 0, &address) ||
	    !memory_read(thread->tid, &remote->errno_value, sizeof(int), address))
		return false;
	remote->errno_address = address;
	address += remote->setup.dlerror_from_errno;
	if (!remote->setup.dlerror_from_errno ||
	    !memory_read(thread->tid, &remote->dlerror_state, sizeof(u64), address) ||
	    !remote->dlerror_state)
		return true;
	remote->dlerror_address = address;
	/* A dummy call first gives the stub the state to restore, before we clear that state. */
	return remote_call(remote, NULL, remote->setup.errno_location, 0, 0, &unused) &&
	       held_thread_write(thread, address, &(u64){ 0 }, sizeof(u64));
}

struct remote_call *remote_call_begin(struct held_thread *thread, const struct remote_setup *setup)
{
	struct remote_call first = { thread, *setup, .fd = -1 };

	if (!get_registers(thread, &first.saved) ||
	    ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(u64), &first.saved_mask) < 0 ||
	    !stub_install(setup->stub, thread, resume_state(&first.saved, first.saved_mask)))
		return NULL;

	struct remote_call *remote = g_memdup2(&first, sizeof(first));

	if (map_stack(remote) && save_vectors(remote) && save_thread_locals(remote))
		return remote;

	int code = errno;

	remote_call_end(remote);
	errno = code;
	return NULL;
}

/* Runs the stub from `entry` to stub_paused. `registers` has the entry's inputs, and is updated. */
static bool enter(struct remote_call *remote, const u8 *entry, struct user_regs_struct *registers)
{
	registers->rip = stub_address(remote->setup.stub, entry);
	registers->rsp = remote->stack + FRAME_OFFSET;
	registers->orig_rax = -1;
	registers->eflags &= ~FLAG_DIRECTION;
	registers->rbx = remote->stack;
	registers->r12 = remote->vector_features;
	registers->r13 = remote->fd;
	registers->r14 = remote->errno_address;
	registers->r15 = remote->errno_value;
	return set_registers(remote->thread, registers) && run_to(remote, stub_paused, registers);
}

bool remote_call(struct remote_call *remote, const struct remote_locks *locks, u64 function,
		 u64 first, u64 second, u64 *result)
{
	struct user_regs_struct registers = remote->saved;
	struct remote_locks held = locks ? *locks : (struct remote_locks){ 0 };
	u64 address = remote->stack + FRAME_OFFSET;
	struct stub_frame frame = { .rbp = registers.rbp,
				    .r12 = registers.r12,
				    .r13 = registers.r13,
				    .r14 = registers.r14,
				    .r15 = registers.r15,
				    .flags = registers.eflags,
				    .function = function,
				    .first = first,
				    .second = second,
				    .locks = held.mutexes.address,
				    .locks_end = held.mutexes.address + held.mutexes.size,
				    .try_lock = held.try_lock,
				    .unlock = held.unlock,
				    .dlerror_address = remote->dlerror_address,
				    .dlerror_state = remote->dlerror_state };

	if (!held_thread_write(remote->thread, address, &frame, sizeof(frame)) ||
	    !enter(remote, stub_call, &registers) ||
	    !memory_read(remote->thread->tid, &frame, sizeof(frame), address))
		return false;
	*result = frame.result;
	errno = EBUSY;
	return !frame.function;
}

bool remote_call_create_memfd(struct remote_call *remote, u64 name, int *fd)
{
	struct user_regs_struct registers = remote->saved;

	registers.rax = SYS_memfd_create;
	registers.rdi = name;
	registers.rsi = MFD_CLOEXEC;
	if (!enter(remote, stub_open, &registers))
		return false;
	*fd = remote->fd = (int)registers.r13;
	return true;
}

u64 remote_call_push(struct remote_call *remote, const void *bytes, size_t size)
{
	u64 address = remote->stack + PUSH_OFFSET + remote->pushed_bytes;

	remote->pushed_bytes += (size + sizeof(u64) - 1) & -sizeof(u64);
	return PUSH_OFFSET + remote->pushed_bytes <= STUB_VECTORS_OFFSET &&
			       held_thread_write(remote->thread, address, bytes, size)
		       ? address
		       : 0;
}

/*
 * Runs the stub until it has unmapped its stack, and restores the rest by ptrace. The stub could do
 * that too. But with the original registers back, the kernel lets a signal that arrived meanwhile
 * interrupt the thread's system call, just as it would have without us.
 */
static void restore(struct remote_call *remote)
{
	struct user_regs_struct registers;

	if (!run_to(remote, stub_unmapped, &registers) ||
	    (!held_thread_interrupt(remote->thread) && errno != EAGAIN) ||
	    !get_registers(remote->thread, &registers) ||
	    registers.rip != stub_address(remote->setup.stub, stub_unmapped))
		return;
	if (set_mask(remote->thread, remote->saved_mask) &&
	    set_registers(remote->thread, &remote->saved))
		stub_erase(remote->setup.stub, remote->thread);
}

void remote_call_end(struct remote_call *remote)
{
	if (!remote->is_unattended)
		restore(remote);
	g_free(remote);
}

bool remote_call_finish_write(const struct held_thread *thread, const struct stub *stub,
			      long number)
{
	struct user_regs_struct registers;

	if (!get_registers(thread, &registers) ||
	    (registers.rip != stub_address(stub, stub_written) &&
	     !stub_install(stub, thread, resume_state(&registers, 0))))
		return false;
	registers.rip = stub_address(stub, stub_write);
	registers.orig_rax = -1;
	registers.rsi += registers.rax;
	registers.rdx -= registers.rax;
	registers.rax = number;
	return set_registers(thread, &registers);
}
