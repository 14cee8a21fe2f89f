#include "backend/events.h"

#include "backend/awaited.h"

bool event_emit(const struct event_sink *sink, const void *record, size_t size)
{
	return sink->take(sink->context, record, size);
}

void event_emit_time(const struct event_sink *sink, enum user_record_type type, u64 time_ns)
{
	struct record_header header = { .type = type, .time_ns = time_ns };

	event_emit(sink, &header, sizeof(header));
}

void event_emit_loss(const struct event_sink *sink, enum capture_loss loss, u64 count)
{
	struct loss_record record = { { .type = RECORD_LOSS }, loss, count };

	if (count && loss != LOSS_NONE)
		event_emit(sink, &record, sizeof(record));
}

struct thread_snapshot *thread_snapshot_new(const struct blocked_thread *thread,
					    const struct sample_record *sample, bool has_stack)
{
	struct thread_snapshot *snapshot =
		g_malloc0(offsetof(struct thread_snapshot, sample) + sample_record_size(sample));

	snapshot->header = sample->header;
	snapshot->header.type = RECORD_THREAD_SNAPSHOT;
	snapshot->header.pid = sample->key.pid;
	snapshot->thread = *thread;
	if (has_stack && thread->state == THREAD_SLEEPING)
		snapshot->thread.awaited = awaited_types_read((pid_t)sample->key.tid);
	snapshot->has_stack = has_stack;
	memcpy(&snapshot->sample, sample, sample_record_size(sample));
	return snapshot;
}

void event_emit_snapshot(const struct event_sink *sink, const struct thread_snapshot *snapshot)
{
	event_emit(sink, snapshot,
		   offsetof(struct thread_snapshot, sample) +
			   sample_record_size(&snapshot->sample));
}
