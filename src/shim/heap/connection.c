#include "shim/heap/connection.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/shim_needs.h"
#include "counters/clock.h"
#include "counters/lock.h"
#include "shim/base/channel.h"
#include "shim/base/fork_page.h"
#include "shim/base/limits.h"
#include "shim/base/status.h"
#include "shim/heap/probe_site.h"
#include "shim/heap/samples.h"

/* The longest that a new process waits for a transect that is running, but busy. */
#define HANDSHAKE_NS 2000000000ULL

__attribute__((weak, visibility("default"))) int __register_atfork(void (*before)(void),
								   void (*in_parent)(void),
								   void (*in_child)(void),
								   void *owner);
__attribute__((visibility("default"))) void transect_heap_event(u64 event, u64 address, u64 size,
								u64 old_address, u64 old_before_ns);

struct heap_connection heap_connection;
u32 heap_epoch;

/* The wait for transect to register the current shared memory, which sets its `owner`. */
static struct handshake {
	struct channel_timer timer;
	bool is_due; /* capture has begun, so samples are lost during the wait */
	bool is_stalled; /* transect's heartbeat has stopped, at `stalled_beat` */
	u32 stalled_beat;
} handshake;
/* Samples that were lost before this process had shared memory to count them in. */
static u64 unsent_samples;

__attribute__((noinline, weak)) void transect_heap_event(u64 event, u64 address, u64 size,
							 u64 old_address, u64 old_before_ns)
{
	probe_site(event, address, size, old_address, old_before_ns);
}

static u32 owner(void)
{
	return __atomic_load_n(&heap_connection.shm->owner, __ATOMIC_ACQUIRE);
}

/* transect, as the tracer, suppresses the SIGURG. If it has just died, the signal is ignored. */
static void signal_tracer(volatile struct heap_signal *signal)
{
	u64 only = 1ULL << (SIGURG - 1), mask;
	int saved_errno = errno;

	syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &only, &mask, sizeof(mask));
	syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), SIGURG, signal);
	signal->mark = 0;
	if (mask & only)
		syscall(SYS_rt_sigprocmask, SIG_BLOCK, &only, NULL, sizeof(only));
	errno = saved_errno;
}

void connection_send(enum heap_event event, u64 address, u64 size, u64 old_address,
		     u64 old_before_ns)
{
	if (!heap_connection.shm || !heap_connection.shm->wants_signals)
		transect_heap_event(event, address, size, old_address, old_before_ns);
	else if (owner() < SHM_RELEASED)
		signal_tracer(&(struct heap_signal){
			{ event, address, size, old_address, old_before_ns }, HEAP_SIGNAL_MARK });
}

void connection_lose(enum shm_loss loss, u64 count)
{
	if (heap_connection.shm)
		__atomic_fetch_add(&heap_connection.shm->losses[loss], count, __ATOMIC_RELAXED);
	else if (loss == SHM_LOST_SAMPLES)
		__atomic_fetch_add(&unsent_samples, count, __ATOMIC_RELAXED);
}

/* False in a forked child that does not have its own shared memory yet. */
static bool is_connected(void)
{
	return __atomic_load_n(&fork_page.heap_is_connected, __ATOMIC_ACQUIRE);
}

bool connection_is_active(void)
{
	return heap_connection.is_on && (!is_connected() || owner() < SHM_RELEASED);
}

/* This and the next three functions run under fork_page.heap_lock. */
static void stop(void)
{
	heap_connection.is_on = false;
	heap_connection.on_stop();
	samples_close();
	if (heap_connection.shm) {
		channel_make_private(&heap_connection.settings, heap_connection.shm);
		heap_connection.shm->owner = SHM_RELEASED;
	}
	__atomic_store_n(&fork_page.heap_is_connected, false, __ATOMIC_RELEASE);
}

static bool transect_is_stopped(void)
{
	struct status status;

	return status_read(heap_connection.settings.server_pid, &status) && status.state == 'T';
}

/* Returns false, with errno, on failure. */
static bool open_shm(bool is_capturing)
{
	struct shared_memory *shm = channel_open(&heap_connection.settings, heap_connection.shm);

	if (!shm)
		return false;
	heap_connection.shm = shm;
	shm->state = SHM_HOOKED;
	connection_lose(SHM_LOST_SAMPLES,
			__atomic_exchange_n(&unsent_samples, 0, __ATOMIC_RELAXED));
	handshake =
		(struct handshake){ channel_start_timer(&heap_connection.settings, HANDSHAKE_NS),
				    is_capturing, is_capturing && transect_is_stopped() };
	limits_set_budget(SHIM_HEAP_TABLE_BYTES);
	__atomic_store_n(&fork_page.heap_is_connected, true, __ATOMIC_RELEASE);
	return true;
}

/*
 * A forked child counts a failure in its parent's shared memory. After an exec there is none, and
 * transect notices by itself. A process that is out of descriptors retries at each sample.
 */
static void connect_new_process(void)
{
	if (!heap_connection.settings.children) {
		stop();
		return;
	}

	enum channel_access access = channel_check(&heap_connection.settings, NULL);

	if (access == CHANNEL_ALLOWED && open_shm(true)) {
		samples_open();
	} else if (access == CHANNEL_FILTERED) {
		connection_lose(SHM_LOST_FILTERED, 1);
		stop();
	} else if (errno != EMFILE && errno != ENFILE && errno != EAGAIN) {
		connection_lose(SHM_LOST_CHILDREN, errno != ECONNREFUSED && errno != ECANCELED);
		stop();
	}
}

static void try_to_connect(void)
{
	int saved_errno = errno;

	if (!heap_connection.is_on || !lock_try(&fork_page.heap_lock))
		return;
	if (heap_connection.is_on && !is_connected())
		connect_new_process();
	lock_release(&fork_page.heap_lock);
	errno = saved_errno;
}

/* Connecting now gives transect time to attach its uprobe before the first sample. */
static void after_fork(void)
{
	unsent_samples = 0;
	if (heap_connection.settings.children)
		try_to_connect();
}

static void try_to_stop(void)
{
	if (!lock_try(&fork_page.heap_lock))
		return;
	if (heap_connection.is_on && !connection_is_active())
		stop();
	lock_release(&fork_page.heap_lock);
}

/* transect advances the heartbeat futex, and wakes its waiters, until it has set `owner`. */
static void await_handshake(void)
{
	u32 *heartbeat = &heap_connection.shm->heartbeat;
	const struct timespec timeout = { 0, SHM_SILENCE_NS };
	u64 end_ns = handshake.timer.opened_ns + HANDSHAKE_NS;

	for (;;) {
		u32 beat = __atomic_load_n(heartbeat, __ATOMIC_ACQUIRE);

		if (owner() || (handshake.is_stalled && beat == handshake.stalled_beat) ||
		    counters_clock_read(&heap_connection.settings.clock) > end_ns)
			return;
		if (syscall(SYS_futex, heartbeat, FUTEX_WAIT, beat, &timeout) < 0 &&
		    errno != EAGAIN && errno != EINTR) {
			handshake.stalled_beat = beat;
			handshake.is_stalled = true;
		}
	}
}

bool connection_await_ready(void)
{
	if (!is_connected())
		try_to_connect();
	if (!is_connected()) {
		connection_lose(SHM_LOST_SAMPLES, 1);
		return false;
	}
	if (!owner() && handshake.is_due)
		await_handshake();

	u32 state = channel_owner(&heap_connection.settings, heap_connection.shm, &handshake.timer);

	if (state >= SHM_RELEASED)
		try_to_stop();
	else if (!state && handshake.is_due)
		connection_lose(SHM_LOST_SAMPLES, 1);
	return state && state < SHM_RELEASED;
}

bool connection_is_ready(void)
{
	return is_connected() && owner() && connection_await_ready();
}

static bool set_up(void)
{
	static bool is_ready;

	if (!is_ready && fork_page_set_up()) {
		is_ready = true;
		if (__register_atfork)
			__register_atfork(NULL, NULL, after_fork, NULL);
	}
	return is_ready;
}

static void switch_on(void)
{
	heap_connection.is_on = true;
	__atomic_fetch_add(&heap_epoch, 1, __ATOMIC_RELEASE);
}

void connection_begin_at_launch(const struct shim_settings *settings)
{
	heap_connection.settings = *settings;
	if (channel_check(&heap_connection.settings, NULL) == CHANNEL_FILTERED || !set_up())
		return;
	switch_on();
	try_to_connect();
}

/* Needs fork_page.heap_lock. On failure, the cause has been sent to transect. */
static bool replace_session(const struct shim_settings *settings)
{
	if (connection_is_active() && channel_server_is_alive(&heap_connection.settings)) {
		channel_refuse(settings, EBUSY);
		return false;
	}
	if (heap_connection.is_on)
		stop();
	heap_connection.settings = *settings;
	unsent_samples = 0;
	if (!samples_open()) {
		channel_refuse(settings, EBUSY);
		return false;
	}
	if (!open_shm(false)) {
		samples_close();
		return false;
	}
	switch_on();
	return true;
}

bool connection_attach(const struct shim_settings *settings)
{
	if (!set_up()) {
		channel_refuse(settings, ENOMEM);
		return false;
	}
	lock_take(&fork_page.heap_lock);

	bool is_on = replace_session(settings);

	lock_release(&fork_page.heap_lock);
	return is_on;
}
