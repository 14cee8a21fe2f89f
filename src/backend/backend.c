#include "backend/backend.h"

#include "base/clock.h"

bool thread_filter_all(void *context, pid_t tid)
{
	return true;
}

static void idle_start(void *state)
{
	event_emit_time(&((struct backend_context *)state)->sink, RECORD_START, clock_now_ns());
}

static void idle_wait(void *state, struct poll_set *set)
{
	poll_set_wait(set);
}

static bool idle_collect(void *state, bool may_postpone)
{
	struct backend_context *context = state;

	process_table_poll_exits(context->processes);
	process_table_sweep(context->processes, clock_now_ns());
	return true;
}

static void idle_stop(void *state)
{
	event_emit_time(&((struct backend_context *)state)->sink, RECORD_STOP, clock_now_ns());
}

static unsigned int idle_count_running(void *state)
{
	return 0;
}

struct backend backend_open_idle(const struct backend_context *context, GError **error)
{
	static const struct backend_ops ops = { .start = idle_start,
						.wait = idle_wait,
						.collect = idle_collect,
						.stop = idle_stop,
						.free = g_free,
						.count_running = idle_count_running };

	return (struct backend){ &ops, g_memdup2(context, sizeof(*context)) };
}
