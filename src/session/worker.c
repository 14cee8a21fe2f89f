#include "session/worker.h"

#include "base/priority.h"

static void *run_job(void *pointer)
{
	struct worker *worker = pointer;

	priority_restore();
	worker->job(worker->context);
	__atomic_store_n(&worker->is_busy, false, __ATOMIC_RELEASE);
	return NULL;
}

void worker_run(struct worker *worker, void (*job)(void *context), void *context)
{
	worker_wait(worker);
	*worker = (struct worker){ .job = job, .context = context, .is_busy = true };
	worker->thread = g_thread_new("worker", run_job, worker);
}

bool worker_is_idle(struct worker *worker)
{
	return !__atomic_load_n(&worker->is_busy, __ATOMIC_ACQUIRE);
}

void worker_wait(struct worker *worker)
{
	if (worker->thread)
		g_thread_join(g_steal_pointer(&worker->thread));
}
