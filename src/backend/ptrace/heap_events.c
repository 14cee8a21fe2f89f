#include "backend/ptrace/heap_events.h"

#include "base/clock.h"
#include "base/process_memory.h"
#include "ptrace/syscall_arguments.h"

/* Each stack is used once, by the record that follows it, so all can have one id. */
#define LATEST_STACK_ID (STACK_IN_KERNEL + 1)

bool heap_events_claim(pid_t tid, const siginfo_t *signal, struct heap_signal *sent)
{
	return signal->si_code == SI_TKILL &&
	       memory_read(tid, sent, sizeof(*sent), syscall_fourth_argument(tid)) &&
	       sent->mark == HEAP_SIGNAL_MARK;
}

static u8 phase_of(const struct image *image, pid_t tid)
{
	u64 address = image->runtimes[0].process.initialised;
	u32 initialised;

	if (!address || !memory_read(tid, &initialised, sizeof(initialised), address))
		return HEAP_PHASE_UNKNOWN;
	return initialised ? HEAP_PHASE_RUNNING : HEAP_PHASE_OUTSIDE;
}

void heap_events_emit(const struct event_sink *sink, struct stack_reader *stacks,
		      const struct tracee *tracee, const struct heap_signal *sent)
{
	const u64 *words = sent->arguments;
	struct heap_record record = { .header = { RECORD_HEAP, 0, tracee->pid, clock_now_ns() },
				      .event = (u8)words[0],
				      .address = words[1],
				      .size = words[2],
				      .old_address = words[3],
				      .old_before_ns = words[4],
				      .tid = tracee->tid };

	if (heap_has_stack(record.event)) {
		struct sample_record *sample = stack_reader_walk(stacks, tracee);

		sample->purpose = PURPOSE_DESCRIBE;
		sample->key.stack = record.stack = LATEST_STACK_ID;
		memcpy(record.comm, sample->key.comm, COMM_BYTES);
		stack_reader_read_receiver(stacks, record.receiver);
		event_emit(sink, sample, sample_record_size(sample));
	}
	record.phase = phase_of(stack_reader_process(stacks, tracee)->image, tracee->tid);
	event_emit(sink, &record, sizeof(record));
}

void heap_events_emit_end(const struct event_sink *sink, const struct tracee *tracee)
{
	struct heap_record record = { { RECORD_HEAP, 0, tracee->pid, clock_now_ns() },
				      .event = HEAP_EXITED };

	event_emit(sink, &record, sizeof(record));
}
