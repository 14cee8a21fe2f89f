#include "backend/ptrace/heap_events.h"

#include "base/clock.h"
#include "base/process_memory.h"
#include "base/procfs.h"
#include "ptrace/syscall_arguments.h"

bool heap_events_claim(pid_t tid, const siginfo_t *signal, struct heap_signal *sent)
{
	return signal->si_code == SI_TKILL &&
	       memory_read(tid, sent, sizeof(*sent), call_fourth_argument(tid)) &&
	       sent->mark == HEAP_SIGNAL_MARK;
}

static u8 phase_of(const struct image *image, pid_t tid)
{
	const struct python_process *python = &image->process.python;
	u32 initialised;

	if (image->process.id != RUNTIME_PYTHON ||
	    !memory_read(tid, &initialised, sizeof(initialised),
			 python->runtime + python->layout.runtime.initialised))
		return HEAP_PHASE_UNKNOWN;
	return initialised ? HEAP_PHASE_RUNNING : HEAP_PHASE_OUTSIDE;
}

void heap_events_take(const struct heap_listener *listener, const struct tracee *tracee,
		      const struct heap_signal *sent)
{
	struct procfs_thread thread = { 0 };
	struct resolved_stack stack = { STACK_EMPTY };
	const u64 *words = sent->arguments;
	struct heap_record record = { { RECORD_HEAP, 0, tracee->pid, clock_now_ns() },
				      words[1],
				      words[2],
				      words[3],
				      words[4],
				      (u8)words[0],
				      .tid = tracee->tid };

	if (heap_has_stack(record.event)) {
		stack = stacks_take(listener->stacks, tracee, record.receiver);
		procfs_read_thread(tracee->tid, &thread);
		memcpy(record.comm, thread.name, sizeof(record.comm));
	}

	const struct image *image = stacks_image(listener->stacks, tracee);

	record.phase = phase_of(image, tracee->tid);
	losses_add(listener->recording, stack.loss, 1);
	listener->callback(listener->context, &(struct probe_event){ &record.header, sizeof(record),
								     image, stack.stack });
}

void heap_events_end(const struct heap_listener *listener, const struct tracee *tracee)
{
	struct heap_record record = { { RECORD_HEAP, 0, tracee->pid, clock_now_ns() },
				      .event = HEAP_EXITED };

	listener->callback(listener->context,
			   &(struct probe_event){ &record.header, sizeof(record),
						  &(struct image){ .pid = tracee->pid } });
}
