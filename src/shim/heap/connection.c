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
#define ADOPTION_NS 2000000000ULL

__attribute__((weak, visibility("default"))) int __register_atfork(void (*before)(void),
								   void (*in_parent)(void),
								   void (*in_child)(void),
								   void *owner);
__attribute__((visibility("default"))) void transect_heap_event(u64 event, u64 address, u64 size,
								u64 old_address, u64 old_before_ns);

struct heap_host heap_host;
u32 heap_epoch;

/* Of the present segment, until transect has taken it. */
static struct adoption {
	struct channel_timer timer;
	bool is_due; /* capture is under way, so that samples are lost meanwhile */
	bool is_stalled; /* transect has stopped at this heartbeat */
	u32 stalled_beat;
} adoption;
/* From before this process had a segment. */
static u64 unsent_samples;

__attribute__((noinline, weak)) void transect_heap_event(u64 event, u64 address, u64 size,
							 u64 old_address, u64 old_before_ns)
{
	probe_site(event, address, size, old_address, old_before_ns);
}

static u32 owner(void)
{
	return __atomic_load_n(&heap_host.shm->owner, __ATOMIC_ACQUIRE);
}

/* transect takes the signal away again. Should it have died just now, the signal is ignored. */
static void stop_for_host(volatile struct heap_signal *signal)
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

void host_tell(enum heap_event event, u64 address, u64 size, u64 old_address, u64 old_before_ns)
{
	if (!heap_host.shm || !heap_host.shm->wants_signals)
		transect_heap_event(event, address, size, old_address, old_before_ns);
	else if (owner() < SHM_RELEASED)
		stop_for_host(&(struct heap_signal){
			{ event, address, size, old_address, old_before_ns }, HEAP_SIGNAL_MARK });
}

void host_lose(enum shm_loss loss, u64 count)
{
	if (heap_host.shm)
		__atomic_fetch_add(&heap_host.shm->losses[loss], count, __ATOMIC_RELAXED);
	else if (loss == SHM_LOST_SAMPLES)
		__atomic_fetch_add(&unsent_samples, count, __ATOMIC_RELAXED);
}

/* False in a forked child that has yet to have its own segment. */
static bool is_connected(void)
{
	return __atomic_load_n(&fork_page.heap_is_connected, __ATOMIC_ACQUIRE);
}

bool host_is_wanted(void)
{
	return heap_host.is_on && (!is_connected() || owner() < SHM_RELEASED);
}

/* This and the next three run with fork_page.heap_lock. */
static void stop(void)
{
	heap_host.is_on = false;
	heap_host.on_stop();
	samples_close();
	if (heap_host.shm) {
		channel_empty(&heap_host.settings, heap_host.shm);
		heap_host.shm->owner = SHM_RELEASED;
	}
	__atomic_store_n(&fork_page.heap_is_connected, false, __ATOMIC_RELEASE);
}

static bool host_is_stopped(void)
{
	struct status status;

	return status_read(heap_host.settings.host_pid, &status) && status.state == 'T';
}

/* Returns false, with errno, on failure. */
static bool open_shm(bool is_capturing)
{
	struct shared_memory *shm = channel_open(&heap_host.settings, heap_host.shm);

	if (!shm)
		return false;
	heap_host.shm = shm;
	shm->state = SHM_HOOKED;
	host_lose(SHM_LOST_SAMPLES, __atomic_exchange_n(&unsent_samples, 0, __ATOMIC_RELAXED));
	adoption = (struct adoption){ channel_start_timer(&heap_host.settings, ADOPTION_NS),
				      is_capturing, is_capturing && host_is_stopped() };
	limits_set_budget(SHIM_HEAP_TABLE_BYTES);
	__atomic_store_n(&fork_page.heap_is_connected, true, __ATOMIC_RELEASE);
	return true;
}

/*
 * A forked child counts its failure in the segment that it has inherited. After an exec there is
 * none, and transect notices by itself. One that is short of descriptors tries at each sample.
 */
static void connect_new_process(void)
{
	if (!heap_host.settings.children) {
		stop();
		return;
	}

	enum channel_access access = channel_check(&heap_host.settings, NULL);

	if (access == CHANNEL_ALLOWED && open_shm(true)) {
		samples_open();
	} else if (access == CHANNEL_FILTERED) {
		host_lose(SHM_LOST_FILTERED, 1);
		stop();
	} else if (errno != EMFILE && errno != ENFILE && errno != EAGAIN) {
		host_lose(SHM_LOST_CHILDREN, errno != ECONNREFUSED && errno != ECANCELED);
		stop();
	}
}

static void try_to_connect(void)
{
	int saved_errno = errno;

	if (!heap_host.is_on || !lock_try(&fork_page.heap_lock))
		return;
	if (heap_host.is_on && !is_connected())
		connect_new_process();
	lock_release(&fork_page.heap_lock);
	errno = saved_errno;
}

/* Connecting now gives transect time to attach its probe before the first sample. */
static void after_fork(void)
{
	unsent_samples = 0;
	if (heap_host.settings.children)
		try_to_connect();
}

static void try_to_stop(void)
{
	if (!lock_try(&fork_page.heap_lock))
		return;
	if (heap_host.is_on && !host_is_wanted())
		stop();
	lock_release(&fork_page.heap_lock);
}

/* transect advances the heartbeat, and wakes us, until and when it takes the segment. */
static void await_adoption(void)
{
	u32 *heartbeat = &heap_host.shm->heartbeat;
	const struct timespec patience = { 0, SHM_SILENCE_NS };
	u64 end_ns = adoption.timer.opened_ns + ADOPTION_NS;

	for (;;) {
		u32 beat = __atomic_load_n(heartbeat, __ATOMIC_ACQUIRE);

		if (owner() || (adoption.is_stalled && beat == adoption.stalled_beat) ||
		    counters_clock_read(&heap_host.settings.clock) > end_ns)
			return;
		if (syscall(SYS_futex, heartbeat, FUTEX_WAIT, beat, &patience) < 0 &&
		    errno != EAGAIN && errno != EINTR) {
			adoption.stalled_beat = beat;
			adoption.is_stalled = true;
		}
	}
}

bool host_is_listening(void)
{
	if (!is_connected())
		try_to_connect();
	if (!is_connected()) {
		host_lose(SHM_LOST_SAMPLES, 1);
		return false;
	}
	if (!owner() && adoption.is_due)
		await_adoption();

	u32 state = channel_owner(&heap_host.settings, heap_host.shm, &adoption.timer);

	if (state >= SHM_RELEASED)
		try_to_stop();
	else if (!state && adoption.is_due)
		host_lose(SHM_LOST_SAMPLES, 1);
	return state && state < SHM_RELEASED;
}

bool host_is_ready(void)
{
	return is_connected() && owner() && host_is_listening();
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
	heap_host.is_on = true;
	__atomic_fetch_add(&heap_epoch, 1, __ATOMIC_RELEASE);
}

void host_begin_at_launch(const struct shim_settings *settings)
{
	heap_host.settings = *settings;
	if (channel_check(&heap_host.settings, NULL) == CHANNEL_FILTERED || !set_up())
		return;
	switch_on();
	try_to_connect();
}

/* With the lock. A failure to open the segment has been reported already. */
static bool replace_session(const struct shim_settings *settings)
{
	if (host_is_wanted() && channel_has_host(&heap_host.settings)) {
		channel_refuse(settings, EBUSY);
		return false;
	}
	if (heap_host.is_on)
		stop();
	heap_host.settings = *settings;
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

bool host_attach(const struct shim_settings *settings)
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
