#include "backend/ptrace/tracer_thread.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "backend/ptrace/heap_events.h"
#include "base/clock.h"
#include "base/procfs.h"
#include "base/watchdog.h"
#include "ptrace/stopped.h"

#define LOCK_TIMEOUT_NS (50 * NS_PER_MS)
/* A free that is lost looks like a leak. */
#define HEAP_TIMEOUT_NS (500 * NS_PER_MS)
#define CHECK_MISSED_NS (50 * NS_PER_MS)
#define CHECK_MISSED_NS_PER_THREAD 250000
/* With more threads than this, only those that have run lately are polled. */
#define FEW_THREADS 8
#define DUMP_TIMEOUT_NS (100 * NS_PER_MS)
/* A tracee waits for the tracer at each signal, so a SIGSTOP of transect is undone this soon. */
#define WATCHDOG_NS (9 * NS_PER_MS)
#define LAST_STOPS_NS (2 * NS_PER_MS)

struct tracer_thread {
	const struct backend_config *config;
	const struct event_sink *sink;
	struct stack_reader *stacks;
	GThread *thread;
	pid_t tid;
	pthread_mutex_t lock;
	sem_t is_ready, has_started;
	int end_fd, process_count;
	bool must_end;
	int divisor;
	GError *error;
	uint64_t taken; /* under the lock */

	/* Used only by the tracer thread. */
	struct tracees *tracees;
	struct watchdog watchdog;
	uint64_t start_ns;
	uint64_t losses[CAPTURE_LOSSES]; /* since it last held the lock */
	bool has_timed_out;
};

static bool has_feature(const struct tracer_thread *tracer, enum backend_feature feature)
{
	return tracer->config->features & feature;
}

/* Takes the lock. After one timeout, tracees are not kept waiting again until the lock is free. */
static bool acquire(struct tracer_thread *tracer, bool without_timeout)
{
	uint64_t timeout_ns = has_feature(tracer, FEATURE_HEAP) ? HEAP_TIMEOUT_NS : LOCK_TIMEOUT_NS;
	uint64_t end_ns = clock_now_ns() + (tracer->has_timed_out ? 0 : timeout_ns);
	struct timespec end = { (time_t)(end_ns / NS_PER_SECOND), (long)(end_ns % NS_PER_SECOND) };

	tracer->has_timed_out =
		without_timeout ? pthread_mutex_lock(&tracer->lock)
				: pthread_mutex_clocklock(&tracer->lock, CLOCK_MONOTONIC, &end);
	if (tracer->has_timed_out)
		return false;
	for (enum capture_loss loss = 0; loss < CAPTURE_LOSSES; loss++)
		event_emit_loss(tracer->sink, loss, tracer->losses[loss]);
	tracer->taken += tracer->losses[DROPPED_TOO_BUSY];
	memset(tracer->losses, 0, sizeof(tracer->losses));
	return true;
}

void tracer_thread_unlock(struct tracer_thread *tracer)
{
	pthread_mutex_unlock(&tracer->lock);
}

void tracer_thread_lock(struct tracer_thread *tracer)
{
	pthread_mutex_lock(&tracer->lock);
}

static void emit_stack(struct tracer_thread *tracer, const struct tracee *tracee, u32 slice,
		       u64 weight)
{
	struct sample_record *sample = stack_reader_walk(tracer->stacks, tracee);

	sample->key.slice = slice;
	sample->weight = weight;
	event_emit(tracer->sink, sample, sample_record_size(sample));
}

static void emit_without_stack(struct tracer_thread *tracer, const struct tracee *tracee, u32 slice,
			       u64 weight, bool is_in_kernel)
{
	struct count_record record = {
		.header = { RECORD_COUNT, 0, tracee->pid, clock_now_ns() },
		.key = { is_in_kernel ? STACK_IN_KERNEL : STACK_NOT_CAUGHT, tracee->pid,
			 tracee->tid, slice },
		.weight = weight,
	};
	struct procfs_thread thread = { 0 };

	procfs_read_thread(tracee->tid, &thread);
	memcpy(record.key.comm, thread.name, COMM_BYTES);
	event_emit(tracer->sink, &record, sizeof(record));
}

/* The thread must be stopped, unless these are `missed` samples, which have no stack. */
static void add_sample(struct tracer_thread *tracer, const struct tracee *tracee, uint64_t count,
		       const struct missed_samples *missed)
{
	uint64_t slice_ns = tracer->config->slice_ns;
	u32 slice = slice_ns ? (clock_now_ns() - tracer->start_ns) / slice_ns : 0;

	count *= tracee->timer.period_ns / MAX(tracer->config->period_ns, 1);
	if (!count || !acquire(tracer, false)) {
		tracer->losses[DROPPED_TOO_BUSY] += count;
		return;
	}
	if (missed)
		emit_without_stack(tracer, tracee, slice, count, missed->is_in_kernel);
	else
		emit_stack(tracer, tracee, slice, count);
	tracer->taken += count;
	tracer_thread_unlock(tracer);
}

static uint64_t period_of(const struct tracer_thread *tracer)
{
	return tracer->config->period_ns * g_atomic_int_get(&tracer->divisor);
}

void tracer_thread_set_divisor(struct tracer_thread *tracer, unsigned int divisor)
{
	g_atomic_int_set(&tracer->divisor, (int)divisor);
}

static void add_missed_samples(struct tracer_thread *tracer, struct tracee *tracee, bool is_last)
{
	bool changes_rate = !is_last && tracee->timer.period_ns != period_of(tracer);
	struct missed_samples missed =
		sample_timer_take_missed(&tracee->timer, tracee->tid, is_last || changes_rate);

	add_sample(tracer, tracee, missed.samples, &missed);
	if (changes_rate) {
		sample_timer_end(&tracee->timer);
		sample_timer_begin(&tracee->timer, tracee->tid, period_of(tracer), false);
	}
}

static void on_new_thread(void *context, struct tracee *tracee)
{
	const struct tracer_thread *tracer = context;

	if (tracer->start_ns && tracer->config->period_ns && !has_feature(tracer, FEATURE_DUMP))
		sample_timer_begin(&tracee->timer, tracee->tid, period_of(tracer), true);
}

static void emit_snapshot(struct tracer_thread *tracer, const struct tracee *tracee,
			  const struct sample_record *sample, bool has_stack)
{
	g_autofree struct thread_snapshot *snapshot = thread_snapshot_new(
		&(struct blocked_thread){ .state = tracee->dumped_state }, sample, has_stack);

	event_emit_snapshot(tracer->sink, snapshot);
}

static void take_dump(struct tracer_thread *tracer, struct tracee *tracee)
{
	acquire(tracer, true);
	emit_snapshot(tracer, tracee, stack_reader_walk(tracer->stacks, tracee), true);
	tracer_thread_unlock(tracer);
	tracee->awaits_dump = false;
}

static bool acquire_for_heap(struct tracer_thread *tracer)
{
	bool has_it = acquire(tracer, false);

	tracer->losses[EVENTS_HEAP_TOO_BUSY] += !has_it;
	return has_it;
}

static bool on_stop(void *context, struct tracee *tracee, const siginfo_t *signal)
{
	struct heap_signal sent;
	struct tracer_thread *tracer = context;

	if (!signal && tracee->awaits_dump) {
		take_dump(tracer, tracee);
	} else if (!signal) {
		add_sample(tracer, tracee,
			   tracee->timer.period_ns
				   ? sample_timer_take_interruption(&tracee->timer, tracee->tid)
				   : 0,
			   NULL);
	} else if (sample_timer_claim(signal)) {
		/* The timer never fires in a system call, so this call has unblocked the signal. */
		if (stopped_is_in_call(tracee->tid)) {
			struct missed_samples missed =
				sample_timer_take_late_signal(&tracee->timer, tracee->tid);

			add_sample(tracer, tracee, missed.samples, &missed);
		} else {
			add_sample(tracer, tracee, sample_timer_take_signal(&tracee->timer), NULL);
		}
	} else if (has_feature(tracer, FEATURE_HEAP) &&
		   heap_events_claim(tracee->tid, signal, &sent)) {
		if (acquire_for_heap(tracer)) {
			heap_events_emit(tracer->sink, tracer->stacks, tracee, &sent);
			tracer_thread_unlock(tracer);
		}
	} else {
		return false;
	}
	return true;
}

static void on_end(void *context, struct tracee *tracee, bool is_last)
{
	struct tracer_thread *tracer = context;

	add_missed_samples(tracer, tracee, true);
	sample_timer_end(&tracee->timer);
	if (is_last && has_feature(tracer, FEATURE_HEAP) && acquire_for_heap(tracer)) {
		heap_events_emit_end(tracer->sink, tracee);
		tracer_thread_unlock(tracer);
	}
}

static void on_loss(void *context, enum capture_loss loss)
{
	((struct tracer_thread *)context)->losses[loss]++;
}

static bool serve_until(struct tracer_thread *tracer, uint64_t until_ns)
{
	struct poll_set set = { MIN(until_ns, clock_now_ns() + WATCHDOG_NS / 3),
				2,
				{ tracees_fd(tracer->tracees), tracer->end_fd } };

	/* If job control has stopped the command, transect may stop too: no tracee waits for it. */
	watchdog_reset(&tracer->watchdog,
		       tracees_command_is_stopped(tracer->tracees) ? 0 : WATCHDOG_NS);
	poll_set_wait(&set);
	return tracees_serve(tracer->tracees) &&
	       !__atomic_load_n(&tracer->must_end, __ATOMIC_ACQUIRE);
}

static void sample(struct tracer_thread *tracer)
{
	uint64_t period_ns = tracer->config->period_ns, tick_ns = 0, check_ns = 0;
	g_autoptr(GList) first = tracees_list(tracer->tracees);

	for (const GList *at = first; at && period_ns; at = at->next) {
		struct tracee *tracee = at->data;

		sample_timer_begin(&tracee->timer, tracee->tid, period_ns, false);
	}
	/* Without perf events, poll from the start: a launched command has no thread listed yet. */
	for (bool polls = !sample_timer_has_perf_events();
	     serve_until(tracer, !period_ns ? clock_now_ns() + CHECK_MISSED_NS
				 : polls    ? MIN(tick_ns, check_ns)
					    : check_ns);) {
		uint64_t now_ns = clock_now_ns();
		bool checks = now_ns >= check_ns, ticks = now_ns >= tick_ns;
		g_autoptr(GList) all =
			checks || (polls && ticks) ? tracees_list(tracer->tracees) : NULL;
		uint64_t count = g_list_length(all);

		for (const GList *at = all; at; at = at->next) {
			struct tracee *tracee = at->data;

			if (checks)
				add_missed_samples(tracer, tracee, false);
			polls |= period_ns && tracee->timer.timer_fd < 0;
			if (ticks &&
			    sample_timer_is_due(&tracee->timer, tracee->tid, count <= FEW_THREADS))
				tracees_interrupt(tracee);
		}
		if (checks)
			check_ns =
				now_ns + MAX(CHECK_MISSED_NS, count * CHECK_MISSED_NS_PER_THREAD);
		/* Jittered, so as not to run in lockstep with the target. */
		if (ticks)
			tick_ns = clock_now_ns() + (uint64_t)(g_random_double_range(0.5, 1.5) *
							      (double)period_of(tracer));
	}

	g_autoptr(GList) last = tracees_list(tracer->tracees);

	for (const GList *at = last; at; at = at->next) {
		add_missed_samples(tracer, at->data, true);
		sample_timer_end(&((struct tracee *)at->data)->timer);
	}
}

static int compare_ids(const void *one, const void *other)
{
	const struct tracee *first = one, *second = other;

	return first->pid != second->pid ? first->pid - second->pid : first->tid - second->tid;
}

/* One thread at a time, so that each stops only for its own stack. */
static void dump(struct tracer_thread *tracer)
{
	g_autoptr(GList) all = g_list_sort(tracees_list(tracer->tracees), compare_ids);
	g_autoptr(GArray) tids = g_array_new(false, false, sizeof(pid_t));
	g_autofree struct sample_record *listed = g_new0(struct sample_record, 1);

	acquire(tracer, true);
	for (const GList *at = all; at; at = at->next) {
		struct tracee *tracee = at->data;
		struct procfs_thread thread = { 0 };

		procfs_read_thread(tracee->tid, &thread);
		tracee->awaits_dump = true;
		tracee->dumped_state = thread.state == 'R'   ? THREAD_RUNNING
				       : thread.state == 'D' ? THREAD_IO
							     : THREAD_SLEEPING;
		listed->key = (struct count_key){ .pid = tracee->pid, .tid = tracee->tid };
		memcpy(listed->key.comm, thread.name, COMM_BYTES);
		emit_snapshot(tracer, tracee, listed, false);
		g_array_append_val(tids, tracee->tid);
	}
	tracer_thread_unlock(tracer);
	for (guint index = 0; index < tids->len; index++) {
		pid_t tid = g_array_index(tids, pid_t, index);
		uint64_t end_ns = clock_now_ns() + DUMP_TIMEOUT_NS;

		for (struct tracee *tracee; (tracee = tracees_find(tracer->tracees, tid)) &&
					    tracee->awaits_dump && clock_now_ns() < end_ns &&
					    tracees_interrupt_harmlessly(tracee);)
			serve_until(tracer, end_ns);
	}
}

static void begin_tracing(struct tracer_thread *tracer)
{
	if (!watchdog_init(&tracer->watchdog, SIGCONT)) {
		g_set_error(&tracer->error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot make a timer: %s\nRaise ulimit -i.", g_strerror(errno));
		return;
	}
	watchdog_reset(&tracer->watchdog, WATCHDOG_NS);
	tracer->tracees = tracees_new(
		tracer->config,
		&(struct tracee_callbacks){ on_new_thread, on_stop, on_end, on_loss, tracer },
		&tracer->error);
	if (!tracer->tracees)
		watchdog_clear(&tracer->watchdog);
}

static void *run(void *context)
{
	struct tracer_thread *tracer = context;

	tracer->tid = gettid();
	prctl(PR_SET_TIMERSLACK, 1000);
	begin_tracing(tracer);
	sem_post(&tracer->is_ready);
	if (!tracer->tracees)
		return NULL;
	sem_wait(&tracer->has_started);
	if (tracer->start_ns)
		(has_feature(tracer, FEATURE_DUMP) ? dump : sample)(tracer);
	/* Handle the stops that have already been requested. */
	g_usleep(LAST_STOPS_NS / 1000);
	tracees_serve(tracer->tracees);
	acquire(tracer, true);
	tracer->process_count = (int)tracees_count_processes(tracer->tracees);
	g_clear_pointer(&tracer->tracees, tracees_free);
	watchdog_clear(&tracer->watchdog);
	tracer_thread_unlock(tracer);
	return NULL;
}

struct tracer_thread *tracer_thread_new(const struct backend_context *context,
					struct stack_reader *stacks, GError **error)
{
	struct tracer_thread *tracer = g_new(struct tracer_thread, 1);

	*tracer = (struct tracer_thread){ .config = context->config,
					  .sink = &context->sink,
					  .stacks = stacks,
					  .lock = PTHREAD_MUTEX_INITIALIZER,
					  .divisor = 1,
					  .end_fd = eventfd(0, EFD_CLOEXEC) };
	sem_init(&tracer->is_ready, false, 0);
	sem_init(&tracer->has_started, false, 0);
	tracer_thread_lock(tracer);
	tracer->thread = g_thread_new("tracer", run, tracer);
	sem_wait(&tracer->is_ready);
	if (tracer->error) {
		g_propagate_error(error, tracer->error);
		g_clear_pointer(&tracer, tracer_thread_free);
	}
	return tracer;
}

void tracer_thread_start(struct tracer_thread *tracer, uint64_t start_ns)
{
	tracer->start_ns = start_ns;
	sem_post(&tracer->has_started);
}

void tracer_thread_join(struct tracer_thread *tracer)
{
	if (!tracer->thread)
		return;
	tracer_thread_unlock(tracer);
	g_thread_join(g_steal_pointer(&tracer->thread));
	/* The kernel detaches a moment later. Until then, a wait on the command may get a stop. */
	while (procfs_thread_is_alive(tracer->tid))
		g_usleep(100);
	tracer_thread_lock(tracer);
}

void tracer_thread_end(struct tracer_thread *tracer)
{
	__atomic_store_n(&tracer->must_end, true, __ATOMIC_RELEASE);
	eventfd_write(tracer->end_fd, 1);
	sem_post(&tracer->has_started);
	tracer_thread_join(tracer);
}

uint64_t tracer_thread_taken(const struct tracer_thread *tracer)
{
	return tracer->taken;
}

void tracer_thread_free(struct tracer_thread *tracer)
{
	if (!tracer)
		return;
	tracer_thread_end(tracer);
	tracer_thread_unlock(tracer);
	close(tracer->end_fd);
	g_free(tracer);
}

unsigned int tracer_thread_count_processes(const struct tracer_thread *tracer)
{
	return tracer->tracees ? tracees_count_processes(tracer->tracees)
			       : (unsigned int)tracer->process_count;
}

bool tracer_thread_command_is_stopped(const struct tracer_thread *tracer)
{
	return tracer->tracees && tracees_command_is_stopped(tracer->tracees);
}
