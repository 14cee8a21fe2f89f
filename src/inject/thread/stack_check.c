#include "inject/thread/stack_check.h"

#include <linux/rseq.h>

#include "base/process_memory.h"
#include "base/procfs.h"
#include "inject/remote_call/helper.h"
#include "inject/remote_call/signal_frame.h"
#include "inject/thread/thread_state.h"
#include "ptrace/blocked_call.h"
#include "ptrace/stopped.h"

/* libc's outermost: start_thread and clone, or __libc_start_call_main and __libc_start_main. */
#define START_FRAMES 2
/* A signal handler's entry may unwind as a root, as Go's does. Its frame is then this close. */
#define ABOVE_ROOT_BYTES 512
#define UNWALKED_MAX_BYTES (16UL << 20)
/* In both glibc and musl, the thread descriptor has the tid within this many bytes. */
#define DESCRIPTOR_BYTES 1024

struct thread_stack {
	struct libraries *libraries;
	pid_t tid;
	u64 thread_pointer;
	const struct native_frame *frames;
	unsigned int count;
	bool is_whole;
	u64 unread;
};

static struct unwind_row row_in(const struct library *library, u64 address)
{
	if (!library->code)
		return (struct unwind_row){ .kind = ROW_GENERATED };
	address -= library->file->bias;
	return *chunk_row(code_chunk(library->code, address), address);
}

void stack_check_prepare(struct libraries *libraries, u64 address)
{
	struct library *library = libraries_find(libraries, address);

	library->code = code_new(library->file->binary, NULL, NULL);
	row_in(library, address);
}

static bool find_row(void *context, u64 address, struct unwind_row *row)
{
	struct thread_stack *stack = context;
	const struct library *library = libraries_find(stack->libraries, address);

	if (library && library->file->binary && !library->code)
		stack->unread = address;
	if (!library || stack->unread)
		return false;
	helper_reset_watchdogs();
	*row = row_in(library, address);
	return true;
}

static enum library_role role_at(const struct thread_stack *stack, unsigned int index)
{
	return libraries_find(stack->libraries, stack->frames[index].address)->role;
}

static bool is_pthread(const struct thread_stack *stack)
{
	pid_t words[DESCRIPTOR_BYTES / sizeof(pid_t)], own_id = procfs_namespace_tid(stack->tid);
	u64 descriptor = thread_descriptor_address(stack->tid, stack->thread_pointer);

	if (!descriptor)
		return false;
	/* musl's descriptor is short, and may end where its mapping ends. */
	for (size_t size = sizeof(words); size >= sizeof(words) / 8; size /= 8)
		if (memory_read(stack->tid, words, size, descriptor))
			for (size_t index = 0; index < size / sizeof(pid_t); index++)
				if (words[index] == own_id)
					return true;
	return false;
}

/*
 * A remote call would keep the kernel from aborting the rseq critical section: the thread would not
 * be in it when it next runs.
 */
static bool is_in_restartable_sequence(pid_t tid, u64 pc)
{
	struct __ptrace_rseq_configuration configuration;
	struct rseq area;
	struct rseq_cs sequence;

	return ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof(configuration), &configuration) >
		       0 &&
	       memory_read(tid, &area, sizeof(area), configuration.rseq_abi_pointer) &&
	       memory_read(tid, &sequence, sizeof(sequence), area.rseq_cs) &&
	       pc - sequence.start_ip < sequence.post_commit_offset;
}

static bool has_unwind_row(const struct thread_stack *stack, unsigned int index)
{
	u64 address = stack->frames[index].address;
	enum row_kind kind = row_in(libraries_find(stack->libraries, address), address).kind;

	return kind != ROW_NONE && kind != ROW_GENERATED;
}

/* The part of the stack above frame `index` in which the walk may have missed a signal frame. */
static struct span unchecked_above(const struct thread_stack *stack, unsigned int index)
{
	u64 sp = stack->frames[index].sp;

	if (index + 1 < stack->count && has_unwind_row(stack, index))
		return (struct span){ 0 };
	if (index + 1 < stack->count)
		return (struct span){ sp, MIN(stack->frames[index + 1].sp - sp,
					      SIGNAL_FRAME_REACH_BYTES) };
	if (stack->is_whole)
		return (struct span){ sp, ABOVE_ROOT_BYTES };
	/* A thread's descriptor lies at the top of its stack. */
	return (struct span){ sp, MIN(stack->thread_pointer - sp, UNWALKED_MAX_BYTES) };
}

static bool is_in_handler(const struct thread_stack *stack)
{
	for (unsigned int index = 0; index < stack->count; index++) {
		struct span unchecked = unchecked_above(stack, index);

		if (stack->frames[index].signal ||
		    (unchecked.size &&
		     signal_frame_exists(stack->tid, unchecked, SIGNAL_FRAME_ANY_CODE)))
			return true;
	}
	return false;
}

static bool is_in_shutdown(const struct thread_stack *stack)
{
	const struct span *function = &stack->libraries->destroy_function;

	for (unsigned int index = 0; index < stack->count; index++)
		if (stack->frames[index].address - function->address < function->size)
			return true;
	return false;
}

/* An allocator never calls the interpreter's evaluation loop, or code from its JIT. */
static bool is_running_script(const struct thread_stack *stack)
{
	const struct span *loops = stack->libraries->modules->process.jit.loops;

	for (size_t index = 0; index < JIT_CALLER_RANGES; index++)
		if (stack->frames[0].address - loops[index].address < loops[index].size)
			return true;
	return role_at(stack, 0) == ROLE_GENERATED;
}

static bool is_in_library(const struct thread_stack *stack)
{
	long number;
	uint64_t arguments[6];
	bool is_idle = stopped_read_interrupted_call(stack->tid, &number, arguments) &&
		       blocked_call_is_idle(number, arguments);
	unsigned int first = 0, end = stack->count;

	while (first < end && role_at(stack, first) == ROLE_C_LIBRARY)
		first++;
	if (first && !is_idle)
		return true;
	/* Skip the executable's _start. */
	if (stack->is_whole && end > first + 1 && role_at(stack, end - 1) != ROLE_C_LIBRARY &&
	    role_at(stack, end - 1) != ROLE_LOCKING && role_at(stack, end - 2) == ROLE_C_LIBRARY)
		end--;
	for (int count = 0;
	     count < START_FRAMES && end > first && role_at(stack, end - 1) == ROLE_C_LIBRARY;
	     count++)
		end--;
	for (unsigned int index = first; index < end; index++) {
		enum library_role role = role_at(stack, index);

		if (role == ROLE_C_LIBRARY || role == ROLE_LOCKING ||
		    (role == ROLE_MIXED && !is_idle && !is_running_script(stack)))
			return true;
	}
	return false;
}

enum stack_verdict stack_check(struct libraries *libraries, struct user_walk *walk, pid_t tid,
			       u64 *unread)
{
	g_autofree struct sample_record *start = g_malloc(sizeof(*start));
	struct blocked_thread registers;
	struct procfs_thread thread = { 0 };

	procfs_read_thread(tid, &thread);
	memset(start, 0, offsetof(struct sample_record, words));
	start->key.tid = tid;
	start->stack_start = thread.stack_start;
	stopped_read_registers(tid, start, &registers);
	if (start->native_end != WALK_WHOLE)
		return STACK_UNKNOWN;

	struct thread_stack stack = { libraries, tid, registers.thread_pointer };
	const struct sample_record *sample =
		user_walk_native(walk, start, &libraries->modules->process, find_row, &stack);

	stack.frames = (const void *)sample->words;
	stack.count = sample->native_count;
	stack.is_whole = sample->native_end == WALK_WHOLE;
	*unread = stack.unread;
	if (stack.unread)
		return STACK_UNKNOWN;
	if (!is_pthread(&stack))
		return STACK_NOT_PTHREAD;
	/*
	 * A deferred walk reached code newer than `libraries`, the vDSO, or a uretprobe trampoline.
	 */
	if (!stack.count || sample->native_end == WALK_DEFERRED)
		return STACK_UNKNOWN;
	if (is_in_handler(&stack))
		return STACK_IN_HANDLER;
	if (is_in_shutdown(&stack))
		return STACK_IN_SHUTDOWN;
	if (is_in_restartable_sequence(tid, start->cursor.pc))
		return STACK_UNKNOWN;
	if (is_in_library(&stack))
		return STACK_IN_LIBRARY;
	return stack.is_whole ? STACK_SAFE : STACK_SAFE_BUT_CUT;
}
