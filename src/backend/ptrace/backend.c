#include "backend/ptrace/backend.h"

#include "backend/ptrace/tracer_thread.h"
#include "base/clock.h"

struct ptrace_backend {
	struct backend_context context;
	struct stack_reader *stacks;
	struct tracer_thread *tracer;
	uint64_t start_ns;
};

const char *ptrace_backend_find_unsupported(const struct backend_config *config)
{
	const struct target *target = &config->target;
	bool is_heap = config->features & FEATURE_HEAP;
	const struct {
		bool is_asked;
		const char *what;
	} cases[] = {
		{ config->features & FEATURE_WAITS, "waiting time" },
		{ config->features & FEATURE_EVENT, "-e" },
		{ config->features & FEATURE_USDT, "tracing by USDT probes" },
		{ target->cgroup || config->cgroup_map || config->mount_namespace_map,
		  "a cgroup or a map of ids" },
		{ target->executable, "--exe" },
		{ !target->pids, "the whole machine" },
		{ config->cpu >= 0, "-C" },
		{ !config->user_stacks, "-K" },
		{ is_heap && !target->awaits_exec, "alloc of a running process" },
		{ is_heap && !config->sample_bytes, "--exact" },
	};

	for (size_t index = 0; index < G_N_ELEMENTS(cases); index++)
		if (cases[index].is_asked)
			return cases[index].what;
	return NULL;
}

char *ptrace_backend_describe(const struct backend_config *config)
{
	const char *lacks = "time in the kernel has no stack";

	if (config->features & FEATURE_HEAP)
		lacks = "programs that are static or have their own malloc are not seen";
	else if (config->features & FEATURE_DUMP)
		lacks = "there are no kernel frames";
	else if (!sample_timer_has_perf_events())
		lacks = "there are no kernel frames; and without perf events, samples are less "
			"even, "
			"and can cut a blocking write short";
	return g_strdup_printf("each stack stops its thread for about 0.1 ms, and %s", lacks);
}

/* If one of these signals stopped transect alone, the target would wait for it. */
static void mask_job_control(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	sigaddset(&set, SIGTTIN);
	sigaddset(&set, SIGTTOU);
	sigprocmask(how, &set, NULL);
}

static void start(void *state)
{
	struct ptrace_backend *backend = state;

	backend->start_ns = clock_now_ns();
	event_emit_time(&backend->context.sink, RECORD_START, backend->start_ns);
	if (!(backend->context.config->features & FEATURE_DUMP))
		tracer_thread_start(backend->tracer, backend->start_ns);
}

/* The tracer thread emits its events while the main thread waits here. */
static void wait_for_events(void *state, struct poll_set *set)
{
	struct ptrace_backend *backend = state;

	tracer_thread_unlock(backend->tracer);
	poll_set_wait(set);
	tracer_thread_lock(backend->tracer);
	/* Job control has stopped the command, so a pending signal may stop transect too. */
	if (tracer_thread_command_is_stopped(backend->tracer)) {
		mask_job_control(SIG_UNBLOCK);
		mask_job_control(SIG_BLOCK);
	}
}

static bool collect(void *state, bool may_postpone)
{
	struct process_table *processes = ((struct ptrace_backend *)state)->context.processes;

	process_table_poll_exits(processes);
	process_table_sweep(processes, clock_now_ns());
	return true;
}

static void stop(void *state)
{
	struct ptrace_backend *backend = state;

	tracer_thread_end(backend->tracer);
	mask_job_control(SIG_UNBLOCK);
	event_emit_time(&backend->context.sink, RECORD_STOP, clock_now_ns());
}

static unsigned int count_running(void *state)
{
	return tracer_thread_count_processes(((struct ptrace_backend *)state)->tracer);
}

static void read_totals(void *state, struct backend_totals *totals)
{
	totals->taken = tracer_thread_taken(((struct ptrace_backend *)state)->tracer);
}

static void set_rate_divisor(void *state, unsigned int divisor)
{
	tracer_thread_set_divisor(((struct ptrace_backend *)state)->tracer, divisor);
}

/* With FEATURE_DUMP, the tracer thread lists every thread once, with its stack, and then ends. */
static void list_threads(void *state, thread_filter *wants_stack, void *context)
{
	struct ptrace_backend *backend = state;

	tracer_thread_start(backend->tracer, backend->start_ns);
	tracer_thread_join(backend->tracer);
}

static void free_backend(void *state)
{
	struct ptrace_backend *backend = state;

	tracer_thread_free(backend->tracer);
	stack_reader_free(backend->stacks);
	g_free(backend);
}

struct backend ptrace_backend_open(const struct backend_context *context, GError **error)
{
	static const struct backend_ops ops = {
		.start = start,
		.wait = wait_for_events,
		.collect = collect,
		.stop = stop,
		.free = free_backend,
		.count_running = count_running,
		.read_totals = read_totals,
		.set_rate_divisor = set_rate_divisor,
		.list_threads = list_threads,
	};
	struct ptrace_backend *backend = g_new(struct ptrace_backend, 1);
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, NULL);
	mask_job_control(SIG_BLOCK);
	signal(SIGCHLD, SIG_DFL);
	*backend = (struct ptrace_backend){ *context, stack_reader_new(context->processes) };
	backend->tracer = tracer_thread_new(&backend->context, backend->stacks, error);
	if (backend->tracer)
		return (struct backend){ &ops, backend };
	free_backend(backend);
	return (struct backend){ 0 };
}
