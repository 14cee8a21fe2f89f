#include "backend/ptrace/tracer_thread.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "backend/driver.h"
#include "backend/ptrace/heap_events.h"
#include "base/clock.h"
#include "base/procfs.h"
#include "base/watchdog.h"
#include "mode/dump.h"
#include "ptrace/stopped.h"

#define LOCK_PATIENCE_NS (50 * NS_PER_MS)
/* A free that is lost looks like a leak. */
#define HEAP_PATIENCE_NS (500 * NS_PER_MS)
#define SETTLE_NS (50 * NS_PER_MS)
#define SETTLE_NS_PER_THREAD 250000
/* Of more, only those that have run lately are polled. */
#define FEW_THREADS 8
#define DUMP_PATIENCE_NS (100 * NS_PER_MS)
/* A traced thread waits for us at each signal. So if SIGSTOP stops us, SIGCONT follows this soon.
 */
#define WATCHDOG_NS (9 * NS_PER_MS)
#define LAST_STOPS_NS (2 * NS_PER_MS)

struct tracer_thread {
	const struct capture_options *options;
	struct stacks *stacks;
	struct recording *recording;
	struct heap_listener heap;
	GThread *thread;
	pid_t tid;
	pthread_mutex_t lock;
	sem_t is_ready, has_started;
	int end_fd, process_count;
	bool must_end;
	int thinning;
	GError *error;

	/* The thread's own. */
	struct tracees *tracees;
	struct watchdog watchdog;
	uint64_t start_ns, undumped;
	uint64_t losses[CAPTURE_LOSSES]; /* since it last had the recording */
	bool was_refused;
};

/* After one wait in vain, the target does not wait again. */
static bool borrow(struct tracer_thread *tracer, bool at_any_cost)
{
	uint64_t patience_ns = tracer->heap.callback ? HEAP_PATIENCE_NS : LOCK_PATIENCE_NS;
	uint64_t end_ns = clock_now_ns() + (tracer->was_refused ? 0 : patience_ns);
	struct timespec end = { (time_t)(end_ns / NS_PER_SECOND), (long)(end_ns % NS_PER_SECOND) };

	tracer->was_refused =
		at_any_cost ? pthread_mutex_lock(&tracer->lock)
			    : pthread_mutex_clocklock(&tracer->lock, CLOCK_MONOTONIC, &end);
	if (tracer->was_refused)
		return false;
	for (enum capture_loss loss = 0; loss < CAPTURE_LOSSES; loss++)
		losses_add(tracer->recording, loss, tracer->losses[loss]);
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

/* With a debt, the thread need not be stopped. */
static void add_sample(struct tracer_thread *tracer, const struct tracee *tracee, uint64_t count,
		       const struct missed_samples *missed)
{
	uint64_t slice_ns = tracer->options->slice_ns, time_ns = clock_now_ns() - tracer->start_ns;
	struct procfs_thread thread = { 0 };

	count *= tracee->timer.period_ns / MAX(tracer->options->period_ns, 1);
	if (!count || !borrow(tracer, false)) {
		tracer->losses[LOST_TOO_BUSY] += count;
		return;
	}

	struct resolved_stack stack = missed ? stacks_stand_in(tracer->stacks, missed->is_in_kernel)
					     : stacks_take(tracer->stacks, tracee, NULL);

	procfs_read_thread(tracee->tid, &thread);
	recording_add_sample(
		tracer->recording,
		&(struct sample){ slice_ns ? time_ns / slice_ns * slice_ns : 0,
				  recording_add_thread(tracer->recording,
						       &(struct thread){ thread.name, tracee->pid,
									 tracee->tid }),
				  stack.stack, count });
	losses_add(tracer->recording, stack.loss, count);
	tracer_thread_unlock(tracer);
}

static uint64_t period_of(const struct tracer_thread *tracer)
{
	return tracer->options->period_ns * g_atomic_int_get(&tracer->thinning);
}

void tracer_thread_set_divisor(struct tracer_thread *tracer, unsigned int factor)
{
	g_atomic_int_set(&tracer->thinning, (int)factor);
}

static void settle(struct tracer_thread *tracer, struct tracee *tracee, bool is_last)
{
	bool changes_rate = !is_last && tracee->timer.period_ns != period_of(tracer);
	struct missed_samples missed =
		sample_timer_settle(&tracee->timer, tracee->tid, is_last || changes_rate);

	add_sample(tracer, tracee, missed.samples, &missed);
	if (changes_rate) {
		sample_timer_end(&tracee->timer);
		sample_timer_begin(&tracee->timer, tracee->tid, period_of(tracer), false);
	}
}

static void on_birth(void *context, struct tracee *tracee)
{
	const struct tracer_thread *tracer = context;

	if (tracer->start_ns && tracer->options->period_ns && !tracer->options->dump)
		sample_timer_begin(&tracee->timer, tracee->tid, period_of(tracer), true);
}

static void take_dump(struct tracer_thread *tracer, struct tracee *tracee)
{
	borrow(tracer, true);
	dumper_record(tracer->recording, tracee->lifetime - 1,
		      stacks_take(tracer->stacks, tracee, NULL));
	tracer_thread_unlock(tracer);
	tracee->lifetime = 0;
	tracer->undumped--;
}

static bool borrow_for_heap(struct tracer_thread *tracer)
{
	bool has_it = borrow(tracer, false);

	tracer->losses[EVENTS_HEAP_TOO_BUSY] += !has_it;
	return has_it;
}

static bool on_stop(void *context, struct tracee *tracee, const siginfo_t *signal)
{
	struct heap_signal sent;
	struct tracer_thread *tracer = context;

	if (!signal && tracee->lifetime) {
		take_dump(tracer, tracee);
	} else if (!signal) {
		add_sample(tracer, tracee,
			   tracee->timer.period_ns
				   ? sample_timer_take_interruption(&tracee->timer, tracee->tid)
				   : 0,
			   NULL);
	} else if (sample_timer_claim(signal)) {
		/* The timer never fires in a system call, so this one has unblocked its signal. */
		if (stopped_is_in_call(tracee->tid)) {
			struct missed_samples missed =
				sample_timer_take_late_signal(&tracee->timer, tracee->tid);

			add_sample(tracer, tracee, missed.samples, &missed);
		} else {
			add_sample(tracer, tracee, sample_timer_take_signal(&tracee->timer), NULL);
		}
	} else if (tracer->heap.callback && heap_events_claim(tracee->tid, signal, &sent)) {
		if (borrow_for_heap(tracer)) {
			heap_events_take(&tracer->heap, tracee, &sent);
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

	settle(tracer, tracee, true);
	sample_timer_end(&tracee->timer);
	if (is_last && tracer->heap.callback && borrow_for_heap(tracer)) {
		heap_events_end(&tracer->heap, tracee);
		tracer_thread_unlock(tracer);
	}
}

static void on_loss(void *context, enum capture_loss loss)
{
	((struct tracer_thread *)context)->losses[loss]++;
}

static bool serve_until(struct tracer_thread *tracer, uint64_t until_ns)
{
	const int fds[] = { tracees_fd(tracer->tracees), tracer->end_fd };

	/* When job control has stopped the command, we stop too, and nothing waits for us. */
	watchdog_reset(&tracer->watchdog,
		       tracees_command_is_stopped(tracer->tracees) ? 0 : WATCHDOG_NS);
	driver_wait(fds, G_N_ELEMENTS(fds), NULL, 0,
		    MIN(until_ns, clock_now_ns() + WATCHDOG_NS / 3));
	return tracees_serve(tracer->tracees) &&
	       !__atomic_load_n(&tracer->must_end, __ATOMIC_ACQUIRE);
}

static void sample(struct tracer_thread *tracer)
{
	uint64_t period_ns = tracer->options->period_ns, tick_ns = 0, settle_ns = 0;
	g_autoptr(GList) first = tracees_list(tracer->tracees);

	for (const GList *at = first; at && period_ns; at = at->next) {
		struct tracee *tracee = at->data;

		sample_timer_begin(&tracee->timer, tracee->tid, period_ns, false);
	}
	/* A launched command has no thread to look at yet. */
	for (bool polls = !sample_timer_has_timers();
	     serve_until(tracer, !period_ns ? clock_now_ns() + SETTLE_NS
				 : polls    ? MIN(tick_ns, settle_ns)
					    : settle_ns);) {
		uint64_t now_ns = clock_now_ns();
		bool settles = now_ns >= settle_ns, ticks = now_ns >= tick_ns;
		g_autoptr(GList) all =
			settles || (polls && ticks) ? tracees_list(tracer->tracees) : NULL;
		uint64_t count = g_list_length(all);

		for (const GList *at = all; at; at = at->next) {
			struct tracee *tracee = at->data;

			if (settles)
				settle(tracer, tracee, false);
			polls |= period_ns && tracee->timer.timer_fd < 0;
			if (ticks &&
			    sample_timer_is_due(&tracee->timer, tracee->tid, count <= FEW_THREADS))
				tracees_interrupt(tracee);
		}
		if (settles)
			settle_ns = now_ns + MAX(SETTLE_NS, count * SETTLE_NS_PER_THREAD);
		/* Uneven, so as not to fall in step with the target. */
		if (ticks)
			tick_ns = clock_now_ns() + (uint64_t)(g_random_double_range(0.5, 1.5) *
							      (double)period_of(tracer));
	}

	g_autoptr(GList) last = tracees_list(tracer->tracees);

	for (const GList *at = last; at; at = at->next) {
		settle(tracer, at->data, true);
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
	GArray *lifetimes = tracer->recording->timeline.lifetimes;

	borrow(tracer, true);
	for (const GList *at = all; at; at = at->next) {
		struct tracee *tracee = at->data;
		struct procfs_thread thread = { 0 };

		procfs_read_thread(tracee->tid, &thread);
		tracee->lifetime =
			g_array_append_vals(
				lifetimes,
				&(struct thread_lifetime){
					tracee->pid, tracee->tid,
					recording_string(tracer->recording, thread.name),
					.activity = (enum activity)(
						thread.state == 'R'   ? THREAD_RUNNING
						: thread.state == 'D' ? THREAD_IO
								      : THREAD_SLEEPING) },
				1)
				->len;
	}
	tracer_thread_unlock(tracer);
	tracer->undumped = lifetimes->len;
	for (guint index = 0; index < lifetimes->len; index++) {
		pid_t tid = timeline_lifetime(&tracer->recording->timeline, index)->tid;
		uint64_t end_ns = clock_now_ns() + DUMP_PATIENCE_NS;

		for (struct tracee *tracee; (tracee = tracees_find(tracer->tracees, tid)) &&
					    tracee->lifetime && clock_now_ns() < end_ns &&
					    tracees_interrupt_harmlessly(tracee);)
			serve_until(tracer, end_ns);
	}
	borrow(tracer, true);
	losses_add(tracer->recording, EVENTS_THREADS_UNREAD, tracer->undumped);
	tracer_thread_unlock(tracer);
}

static void begin_tracing(struct tracer_thread *tracer)
{
	if (!watchdog_init(&tracer->watchdog, SIGCONT)) {
		g_set_error(&tracer->error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot make a timer: %s\nRaise ulimit -i.", g_strerror(errno));
		return;
	}
	watchdog_reset(&tracer->watchdog, WATCHDOG_NS);
	tracer->tracees =
		tracees_new(tracer->options,
			    &(struct tracee_listener){ on_birth, on_stop, on_end, on_loss, tracer },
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
		(tracer->options->dump ? dump : sample)(tracer);
	/* For the stops that we have already caused. */
	g_usleep(LAST_STOPS_NS / 1000);
	tracees_serve(tracer->tracees);
	borrow(tracer, true);
	tracer->process_count = (int)tracees_count_processes(tracer->tracees);
	g_clear_pointer(&tracer->tracees, tracees_free);
	watchdog_clear(&tracer->watchdog);
	tracer_thread_unlock(tracer);
	return NULL;
}

struct tracer_thread *tracer_thread_new(const struct capture_options *options,
					struct stacks *stacks, struct recording *recording,
					GError **error)
{
	struct tracer_thread *tracer = g_new(struct tracer_thread, 1);

	*tracer = (struct tracer_thread){ options,
					  stacks,
					  recording,
					  { stacks, recording },
					  .lock = PTHREAD_MUTEX_INITIALIZER,
					  .thinning = 1,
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

void tracer_thread_listen(struct tracer_thread *tracer, probe_callback *callback, void *context)
{
	tracer->heap.callback = callback;
	tracer->heap.context = context;
}

void tracer_thread_start(struct tracer_thread *tracer, uint64_t start_ns)
{
	tracer->start_ns = start_ns;
	sem_post(&tracer->has_started);
}

void tracer_thread_end(struct tracer_thread *tracer, bool when_done)
{
	if (!tracer->thread)
		return;
	if (!when_done) {
		__atomic_store_n(&tracer->must_end, true, __ATOMIC_RELEASE);
		eventfd_write(tracer->end_fd, 1);
		sem_post(&tracer->has_started);
	}
	tracer_thread_unlock(tracer);
	g_thread_join(g_steal_pointer(&tracer->thread));
	/* The kernel lets go a moment later. Until then, waiting for the command could take a stop.
	 */
	while (procfs_thread_is_alive(tracer->tid))
		g_usleep(100);
	tracer_thread_lock(tracer);
}

void tracer_thread_free(struct tracer_thread *tracer)
{
	if (!tracer)
		return;
	tracer_thread_end(tracer, false);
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
