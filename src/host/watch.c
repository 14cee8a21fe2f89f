#include "host/watch.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "capture/driver.h"
#include "capture/dumper.h"
#include "host/heap_events.h"
#include "host/stopped.h"
#include "process/clock.h"
#include "process/procfs.h"
#include "process/watchdog.h"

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

struct watch {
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
static bool borrow(struct watch *watch, bool at_any_cost)
{
	uint64_t patience_ns = watch->heap.callback ? HEAP_PATIENCE_NS : LOCK_PATIENCE_NS;
	uint64_t end_ns = clock_now_ns() + (watch->was_refused ? 0 : patience_ns);
	struct timespec end = { (time_t)(end_ns / NS_PER_SECOND), (long)(end_ns % NS_PER_SECOND) };

	watch->was_refused = at_any_cost
				     ? pthread_mutex_lock(&watch->lock)
				     : pthread_mutex_clocklock(&watch->lock, CLOCK_MONOTONIC, &end);
	if (watch->was_refused)
		return false;
	for (enum capture_loss loss = 0; loss < CAPTURE_LOSSES; loss++)
		losses_add(watch->recording, loss, watch->losses[loss]);
	memset(watch->losses, 0, sizeof(watch->losses));
	return true;
}

void watch_lend(struct watch *watch)
{
	pthread_mutex_unlock(&watch->lock);
}

void watch_take_back(struct watch *watch)
{
	pthread_mutex_lock(&watch->lock);
}

/* With a debt, the thread need not be stopped. */
static void add_sample(struct watch *watch, const struct tracee *tracee, uint64_t count,
		       const struct pace_debt *debt)
{
	uint64_t slice_ns = watch->options->slice_ns, time_ns = clock_now_ns() - watch->start_ns;
	struct procfs_thread thread = { 0 };

	count *= tracee->pace.period_ns / MAX(watch->options->period_ns, 1);
	if (!count || !borrow(watch, false)) {
		watch->losses[LOST_TOO_BUSY] += count;
		return;
	}

	struct resolved_stack stack = debt ? stacks_stand_in(watch->stacks, debt->is_in_kernel)
					   : stacks_take(watch->stacks, tracee, NULL);

	procfs_read_thread(tracee->tid, &thread);
	recording_add_sample(
		watch->recording,
		&(struct sample){ slice_ns ? time_ns / slice_ns * slice_ns : 0,
				  recording_add_thread(watch->recording,
						       &(struct thread){ thread.name, tracee->pid,
									 tracee->tid }),
				  stack.stack, count });
	losses_add(watch->recording, stack.loss, count);
	watch_lend(watch);
}

static uint64_t period_of(const struct watch *watch)
{
	return watch->options->period_ns * g_atomic_int_get(&watch->thinning);
}

void watch_thin(struct watch *watch, unsigned int factor)
{
	g_atomic_int_set(&watch->thinning, (int)factor);
}

static void settle(struct watch *watch, struct tracee *tracee, bool is_last)
{
	bool changes_rate = !is_last && tracee->pace.period_ns != period_of(watch);
	struct pace_debt debt = pace_settle(&tracee->pace, tracee->tid, is_last || changes_rate);

	add_sample(watch, tracee, debt.samples, &debt);
	if (changes_rate) {
		pace_end(&tracee->pace);
		pace_begin(&tracee->pace, tracee->tid, period_of(watch), false);
	}
}

static void on_birth(void *context, struct tracee *tracee)
{
	const struct watch *watch = context;

	if (watch->start_ns && watch->options->period_ns && !watch->options->dump)
		pace_begin(&tracee->pace, tracee->tid, period_of(watch), true);
}

static void take_dump(struct watch *watch, struct tracee *tracee)
{
	borrow(watch, true);
	dumper_record(watch->recording, tracee->life - 1, stacks_take(watch->stacks, tracee, NULL));
	watch_lend(watch);
	tracee->life = 0;
	watch->undumped--;
}

static bool borrow_for_heap(struct watch *watch)
{
	bool has_it = borrow(watch, false);

	watch->losses[EVENTS_HEAP_TOO_BUSY] += !has_it;
	return has_it;
}

static bool on_stop(void *context, struct tracee *tracee, const siginfo_t *signal)
{
	struct heap_signal sent;
	struct watch *watch = context;

	if (!signal && tracee->life) {
		take_dump(watch, tracee);
	} else if (!signal) {
		add_sample(watch, tracee,
			   tracee->pace.period_ns
				   ? pace_take_interruption(&tracee->pace, tracee->tid)
				   : 0,
			   NULL);
	} else if (pace_claim(signal)) {
		/* The timer never fires in a system call, so this one has unblocked its signal. */
		if (stopped_is_in_call(tracee->tid)) {
			struct pace_debt debt = pace_take_late_signal(&tracee->pace, tracee->tid);

			add_sample(watch, tracee, debt.samples, &debt);
		} else {
			add_sample(watch, tracee, pace_take_signal(&tracee->pace), NULL);
		}
	} else if (watch->heap.callback && heap_events_claim(tracee->tid, signal, &sent)) {
		if (borrow_for_heap(watch)) {
			heap_events_take(&watch->heap, tracee, &sent);
			watch_lend(watch);
		}
	} else {
		return false;
	}
	return true;
}

static void on_end(void *context, struct tracee *tracee, bool is_last)
{
	struct watch *watch = context;

	settle(watch, tracee, true);
	pace_end(&tracee->pace);
	if (is_last && watch->heap.callback && borrow_for_heap(watch)) {
		heap_events_end(&watch->heap, tracee);
		watch_lend(watch);
	}
}

static void on_loss(void *context, enum capture_loss loss)
{
	((struct watch *)context)->losses[loss]++;
}

static bool serve_until(struct watch *watch, uint64_t until_ns)
{
	const int fds[] = { tracees_fd(watch->tracees), watch->end_fd };

	/* When job control has stopped the command, we stop too, and nothing waits for us. */
	watchdog_reset(&watch->watchdog,
		       tracees_command_is_stopped(watch->tracees) ? 0 : WATCHDOG_NS);
	driver_wait(fds, G_N_ELEMENTS(fds), NULL, 0,
		    MIN(until_ns, clock_now_ns() + WATCHDOG_NS / 3));
	return tracees_serve(watch->tracees) &&
	       !__atomic_load_n(&watch->must_end, __ATOMIC_ACQUIRE);
}

static void sample(struct watch *watch)
{
	uint64_t period_ns = watch->options->period_ns, tick_ns = 0, settle_ns = 0;
	g_autoptr(GList) first = tracees_list(watch->tracees);

	for (const GList *at = first; at && period_ns; at = at->next) {
		struct tracee *tracee = at->data;

		pace_begin(&tracee->pace, tracee->tid, period_ns, false);
	}
	/* A launched command has no thread to look at yet. */
	for (bool polls = !pace_has_timers();
	     serve_until(watch, !period_ns ? clock_now_ns() + SETTLE_NS
				: polls	   ? MIN(tick_ns, settle_ns)
					   : settle_ns);) {
		uint64_t now_ns = clock_now_ns();
		bool settles = now_ns >= settle_ns, ticks = now_ns >= tick_ns;
		g_autoptr(GList) all =
			settles || (polls && ticks) ? tracees_list(watch->tracees) : NULL;
		uint64_t count = g_list_length(all);

		for (const GList *at = all; at; at = at->next) {
			struct tracee *tracee = at->data;

			if (settles)
				settle(watch, tracee, false);
			polls |= period_ns && tracee->pace.timer_fd < 0;
			if (ticks && pace_is_due(&tracee->pace, tracee->tid, count <= FEW_THREADS))
				tracees_interrupt(tracee);
		}
		if (settles)
			settle_ns = now_ns + MAX(SETTLE_NS, count * SETTLE_NS_PER_THREAD);
		/* Uneven, so as not to fall in step with the target. */
		if (ticks)
			tick_ns = clock_now_ns() + (uint64_t)(g_random_double_range(0.5, 1.5) *
							      (double)period_of(watch));
	}

	g_autoptr(GList) last = tracees_list(watch->tracees);

	for (const GList *at = last; at; at = at->next) {
		settle(watch, at->data, true);
		pace_end(&((struct tracee *)at->data)->pace);
	}
}

static int compare_ids(const void *one, const void *other)
{
	const struct tracee *first = one, *second = other;

	return first->pid != second->pid ? first->pid - second->pid : first->tid - second->tid;
}

/* One thread at a time, so that each stops only for its own stack. */
static void dump(struct watch *watch)
{
	g_autoptr(GList) all = g_list_sort(tracees_list(watch->tracees), compare_ids);
	GArray *lives = watch->recording->timeline.lives;

	borrow(watch, true);
	for (const GList *at = all; at; at = at->next) {
		struct tracee *tracee = at->data;
		struct procfs_thread thread = { 0 };

		procfs_read_thread(tracee->tid, &thread);
		tracee->life =
			g_array_append_vals(
				lives,
				&(struct life){ tracee->pid, tracee->tid,
						recording_string(watch->recording, thread.name),
						.activity = (enum activity)(
							thread.state == 'R'   ? THREAD_RUNNING
							: thread.state == 'D' ? THREAD_IO
									      : THREAD_SLEEPING) },
				1)
				->len;
	}
	watch_lend(watch);
	watch->undumped = lives->len;
	for (guint index = 0; index < lives->len; index++) {
		pid_t tid = timeline_life(&watch->recording->timeline, index)->tid;
		uint64_t end_ns = clock_now_ns() + DUMP_PATIENCE_NS;

		for (struct tracee *tracee; (tracee = tracees_find(watch->tracees, tid)) &&
					    tracee->life && clock_now_ns() < end_ns &&
					    tracees_interrupt_harmlessly(tracee);)
			serve_until(watch, end_ns);
	}
	borrow(watch, true);
	losses_add(watch->recording, EVENTS_THREADS_UNREAD, watch->undumped);
	watch_lend(watch);
}

static void begin_tracing(struct watch *watch)
{
	if (!watchdog_init(&watch->watchdog, SIGCONT)) {
		g_set_error(&watch->error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot make a timer: %s\nRaise ulimit -i.", g_strerror(errno));
		return;
	}
	watchdog_reset(&watch->watchdog, WATCHDOG_NS);
	watch->tracees =
		tracees_new(watch->options,
			    &(struct tracee_listener){ on_birth, on_stop, on_end, on_loss, watch },
			    &watch->error);
	if (!watch->tracees)
		watchdog_clear(&watch->watchdog);
}

static void *run(void *context)
{
	struct watch *watch = context;

	watch->tid = gettid();
	prctl(PR_SET_TIMERSLACK, 1000);
	begin_tracing(watch);
	sem_post(&watch->is_ready);
	if (!watch->tracees)
		return NULL;
	sem_wait(&watch->has_started);
	if (watch->start_ns)
		(watch->options->dump ? dump : sample)(watch);
	/* For the stops that we have already caused. */
	g_usleep(LAST_STOPS_NS / 1000);
	tracees_serve(watch->tracees);
	borrow(watch, true);
	watch->process_count = (int)tracees_count_processes(watch->tracees);
	g_clear_pointer(&watch->tracees, tracees_free);
	watchdog_clear(&watch->watchdog);
	watch_lend(watch);
	return NULL;
}

struct watch *watch_new(const struct capture_options *options, struct stacks *stacks,
			struct recording *recording, GError **error)
{
	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){ options,
				 stacks,
				 recording,
				 { stacks, recording },
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .thinning = 1,
				 .end_fd = eventfd(0, EFD_CLOEXEC) };
	sem_init(&watch->is_ready, false, 0);
	sem_init(&watch->has_started, false, 0);
	watch_take_back(watch);
	watch->thread = g_thread_new("tracer", run, watch);
	sem_wait(&watch->is_ready);
	if (watch->error) {
		g_propagate_error(error, watch->error);
		g_clear_pointer(&watch, watch_free);
	}
	return watch;
}

void watch_listen(struct watch *watch, tap_callback *callback, void *context)
{
	watch->heap.callback = callback;
	watch->heap.context = context;
}

void watch_start(struct watch *watch, uint64_t start_ns)
{
	watch->start_ns = start_ns;
	sem_post(&watch->has_started);
}

void watch_end(struct watch *watch, bool when_done)
{
	if (!watch->thread)
		return;
	if (!when_done) {
		__atomic_store_n(&watch->must_end, true, __ATOMIC_RELEASE);
		eventfd_write(watch->end_fd, 1);
		sem_post(&watch->has_started);
	}
	watch_lend(watch);
	g_thread_join(g_steal_pointer(&watch->thread));
	/* The kernel lets go a moment later. Until then, waiting for the command could take a stop.
	 */
	while (procfs_thread_is_alive(watch->tid))
		g_usleep(100);
	watch_take_back(watch);
}

void watch_free(struct watch *watch)
{
	if (!watch)
		return;
	watch_end(watch, false);
	watch_lend(watch);
	close(watch->end_fd);
	g_free(watch);
}

unsigned int watch_count_processes(const struct watch *watch)
{
	return watch->tracees ? tracees_count_processes(watch->tracees)
			      : (unsigned int)watch->process_count;
}

bool watch_command_is_stopped(const struct watch *watch)
{
	return watch->tracees && tracees_command_is_stopped(watch->tracees);
}
