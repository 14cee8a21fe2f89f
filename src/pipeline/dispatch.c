#include "pipeline/dispatch.h"

#define PENDING_SAMPLES_MAX 16384

void dispatcher_clear(struct dispatcher *dispatcher)
{
	g_clear_pointer(&dispatcher->pending, g_ptr_array_unref);
}

static struct resolved_stack build(struct dispatcher *dispatcher,
				   const struct sample_record *sample)
{
	return stack_builder_build(dispatcher->builder,
				   process_table_get(dispatcher->processes, (pid_t)sample->key.pid),
				   sample);
}

struct resolved_stack dispatcher_build_stack(struct dispatcher *dispatcher,
					     const struct thread_snapshot *snapshot)
{
	return build(dispatcher, &snapshot->sample);
}

static void symbolize(struct dispatcher *dispatcher, const struct sample_record *sample)
{
	struct resolved_stack stack = build(dispatcher, sample);

	if (sample->key.stack)
		stack_cache_add(dispatcher->stacks, (pid_t)sample->key.pid, sample->key.stack,
				stack);
	if (sample->purpose == PURPOSE_COUNT)
		MODES_CALL(dispatcher->modes, on_sample, &sample->key, stack, sample->weight);
}

void dispatcher_release_pending(struct dispatcher *dispatcher)
{
	g_autoptr(GPtrArray) pending = g_steal_pointer(&dispatcher->pending);

	for (guint index = 0; pending && index < pending->len; index++)
		symbolize(dispatcher, pending->pdata[index]);
}

static void take_sample(struct dispatcher *dispatcher, const struct sample_record *sample,
			size_t size)
{
	if (!sample->kernel_count || !symbolizer_kernel_would_wait(dispatcher->symbolizer) ||
	    (dispatcher->pending && dispatcher->pending->len == PENDING_SAMPLES_MAX)) {
		symbolize(dispatcher, sample);
		return;
	}
	/* While this thread waited, the ring buffer would fill with deferred walks. */
	if (!dispatcher->pending)
		dispatcher->pending = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(dispatcher->pending, g_memdup2(sample, size));
}

bool dispatcher_find_stack(struct dispatcher *dispatcher, pid_t pid, u64 id,
			   struct resolved_stack *stack)
{
	dispatcher_release_pending(dispatcher);
	if (id == STACK_MISSED)
		*stack = stack_builder_missed(dispatcher->builder, MISSED_NO_ROOM);
	else if (id == STACK_NOT_CAUGHT)
		*stack = stack_builder_missed(dispatcher->builder, MISSED_NOT_CAUGHT);
	else if (id == STACK_IN_KERNEL)
		*stack = stack_builder_in_kernel(dispatcher->builder);
	else
		return stack_cache_find(dispatcher->stacks, pid, id, stack);
	return true;
}

static bool take_count(struct dispatcher *dispatcher, const struct count_record *count)
{
	struct resolved_stack stack;

	if (!dispatcher_find_stack(dispatcher, (pid_t)count->key.pid, count->key.stack, &stack))
		return false;
	MODES_CALL(dispatcher->modes, on_sample, &count->key, stack, count->weight);
	return true;
}

bool dispatcher_take(struct dispatcher *dispatcher, const struct record_header *record, size_t size)
{
	if (record->type == RECORD_COUNT)
		return take_count(dispatcher, (const void *)record);
	if (record->type == RECORD_SAMPLE)
		take_sample(dispatcher, (const void *)record, size);
	else
		MODES_CALL(dispatcher->modes, on_record, record, size);
	return true;
}
