#include "inject/remote_call/signal_frame.h"

#include <glib.h>
#include <ucontext.h>

#include "abi/registers.h"
#include "base/process_memory.h"

/* UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS. */
#define CONTEXT_FLAGS 7
/* The FPU state follows the frame's signal mask and siginfo, at the next multiple of 64. */
#define VECTORS_DISTANCE_MAX 1024
#define FRAME_ALIGNMENT 16

/* The start of the kernel's struct rt_sigframe. */
struct frame {
	u64 restorer;
	u64 flags, link;
	stack_t alternate_stack;
	mcontext_t machine;
};

static bool is_frame(const struct frame *frame, u64 address, struct span code)
{
	return !(frame->flags & ~CONTEXT_FLAGS) && !frame->link &&
	       (u16)frame->machine.gregs[REG_CSGSFS] == CPU_USER_64_BIT_CS &&
	       (u64)frame->machine.fpregs - address < VECTORS_DISTANCE_MAX &&
	       frame->machine.gregs[REG_RIP] - code.address < code.size;
}

bool signal_frame_exists(pid_t tid, struct span stack, struct span code)
{
	/*
	 * A frame is aligned like a return address. A thread in the restorer has popped one word.
	 */
	u64 first = ((stack.address - sizeof(u64)) & -FRAME_ALIGNMENT) + sizeof(u64);
	u64 end = stack.address + stack.size, window[2 * PAGE_BYTES / sizeof(u64)];

	for (u64 page = first & -(u64)PAGE_BYTES, address = first; page < end; page += PAGE_BYTES) {
		bool has_two = memory_read(tid, window, sizeof(window), page);

		if (!has_two && !memory_read(tid, window, PAGE_BYTES, page))
			break;

		u64 limit = MIN(end, page + PAGE_BYTES - (has_two ? 0 : sizeof(struct frame)));

		for (; address < limit; address += FRAME_ALIGNMENT)
			if (is_frame((void *)&window[(address - page) / sizeof(u64)], address,
				     code))
				return true;
	}
	return false;
}
