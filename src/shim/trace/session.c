#include "shim/trace/session.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/shim_needs.h"
#include "shim/base/channel.h"
#include "shim/base/fork_page.h"
#include "shim/base/limits.h"
#include "shim/linking/linkage.h"
#include "shim/trace/interpreter_got.h"

#define FIRST_LIVENESS_CHECK_NS 50000000
/* How long an ended session is kept. No thread stays in a hook for so long. */
#define RETIREMENT_NS 10000000000ULL

struct trace_session {
	struct counters counters;
	struct shim_settings settings;
	struct channel_timer timer;
	u64 retired_ns;
	bool has_successor; /* a later session has reused the address of its shared memory */
	struct trace_session *next_retired;
};

enum phase {
	UNHOOKED,
	HOOKED,
	ENDED, /* the hooks have yet to be removed */
	CHANGING,
};

/* These are weak: a language that the shim does not support has a NULL address. */
#define DECLARE_SHIM(NAME, name)                                                                   \
	extern const struct shim_runtime shim_##name __attribute__((weak, visibility("hidden")));
RUNTIMES(DECLARE_SHIM)
#define LIST_SHIM(NAME, name) &shim_##name,
static const struct shim_runtime *const runtimes[] = { RUNTIMES(LIST_SHIM) };

struct session_state session_state;
__thread struct session_local session_local;

static const struct shim_runtime *runtime;
static char runtime_name[sizeof(((struct shared_memory *)0)->runtime_name)];
static bool runtime_is_known = true;
static struct shim_settings launch_settings;
/* In a forked child, this is the parent's session until the first event. */
static struct trace_session *current;
static int phase;
/* Ended sessions that a hook may still be using, newest first. */
static struct trace_session *retired;

void session_lock(void)
{
	lock_take(&session_state.page->lock);
}

void session_unlock(void)
{
	lock_release(&session_state.page->lock);
}

static bool change_phase(int from, int to)
{
	return __atomic_compare_exchange_n(&phase, &from, to, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_ACQUIRE);
}

static u64 monotonic_ns(void)
{
	return counters_clock_read(&(struct shim_clock){ 0 });
}

static void free_session(struct trace_session *session)
{
	counters_clear(&session->counters);
	counters_free(session, sizeof(*session));
}

static void free_retired(void)
{
	struct trace_session **link = &retired;

	session_lock();
	while (*link && monotonic_ns() - (*link)->retired_ns < RETIREMENT_NS)
		link = &(*link)->next_retired;

	struct trace_session *old = *link;

	*link = NULL;
	session_unlock();
	while (old) {
		struct trace_session *next = old->next_retired;

		if (!old->has_successor)
			channel_close(&old->settings, old->counters.shm);
		free_session(old);
		old = next;
	}
}

/* New shared memory can reuse a retired session's address: a late hook does it no harm. */
static struct shared_memory *open_shm(const struct shim_settings *settings)
{
	session_lock();

	struct trace_session *earlier = retired;

	while (earlier && earlier->has_successor)
		earlier = earlier->next_retired;

	struct shared_memory *shm = channel_open(settings, earlier ? earlier->counters.shm : NULL);

	if (shm && earlier)
		earlier->has_successor = true;
	session_unlock();
	return shm;
}

/* `name` is the process's comm, or NULL if the settings already have it. */
static struct trace_session *open_session(const struct shim_settings *settings, const char *name)
{
	free_retired();
	limits_set_budget(SHIM_COUNTERS_BYTES);

	struct trace_session *session = counters_allocate(sizeof(*session));

	if (!session) {
		channel_refuse(settings, ENOMEM);
		return NULL;
	}

	struct shared_memory *shm = open_shm(settings);

	if (!shm) {
		counters_free(session, sizeof(*session));
		return NULL;
	}
	session->settings = *settings;
	if (name) {
		memcpy(session->settings.process_name, name, COMM_BYTES);
		session->settings.thread_names[0].tid = 0;
	}
	/* The analyser takes a constant argument to mean that nothing in `session` changes. */
	counters_init(&session->counters, shm, settings);
	session->counters.settings = &session->settings;
	session->timer = channel_start_timer(settings, FIRST_LIVENESS_CHECK_NS);
	shm->runtime = runtime->id;
	memcpy(shm->runtime_name, runtime_name, sizeof(runtime_name));
	__atomic_store_n(&shm->state, runtime_is_known ? SHM_WAITING : SHM_UNSUPPORTED,
			 __ATOMIC_RELEASE);
	return session;
}

/* For a process whose seccomp filters transect has not checked. Sets `loss` if it fails. */
static struct trace_session *open_if_allowed(const struct shim_settings *settings,
					     enum shm_loss *loss)
{
	char name[COMM_BYTES];
	enum channel_access access = channel_check(settings, name);

	*loss = access == CHANNEL_FILTERED ? SHM_LOST_FILTERED : SHM_LOST_CHILDREN;
	return access == CHANNEL_ALLOWED ? open_session(settings, name) : NULL;
}

/* If a hook may still be running, the shared memory stays mapped until the next replaces it. */
static void close_session(struct trace_session *session)
{
	if (!session)
		return;
	if (!session_state.keep_memory) {
		channel_close(&session->settings, session->counters.shm);
		free_session(session);
		return;
	}
	session_lock();
	session->retired_ns = monotonic_ns();
	session->next_retired = retired;
	retired = session;
	session_unlock();
}

static bool is_active(struct trace_session *session)
{
	return channel_owner(&session->settings, session->counters.shm, &session->timer) <
	       SHM_RELEASED;
}

/* Only during injection, for which transect has checked the seccomp filters. */
static bool recheck_active(struct trace_session *session)
{
	u32 *owner = &session->counters.shm->owner;

	if (!__atomic_load_n(owner, __ATOMIC_RELAXED) &&
	    !channel_server_is_alive(&session->settings))
		__atomic_compare_exchange_n(owner, &(u32){ 0 }, SHM_RELEASED, false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	return __atomic_load_n(owner, __ATOMIC_RELAXED) < SHM_RELEASED;
}

static void make_current(struct trace_session *session)
{
	session_lock();
	current = session;
	session_state.generation++;
	session_state.thread_epoch++;
	session_state.page->counters = session ? &session->counters : NULL;
	session_unlock();
}

static void reopen_in_child(void)
{
	struct trace_session *parent = current;
	struct shared_memory *inherited = parent->counters.shm;
	bool wanted = parent->settings.children && inherited->owner < SHM_RELEASED;
	enum shm_loss loss;
	struct trace_session *own = wanted ? open_if_allowed(&parent->settings, &loss) : NULL;

	if (own) {
		own->counters.parallel = parent->counters.parallel;
		own->counters.shm->notes = inherited->notes;
		own->counters.shm->state = SHM_HOOKED;
	} else if (wanted) {
		counters_lose(&parent->counters, loss, 1);
	}
	make_current(own);
	channel_close(&parent->settings, inherited);
	/* Leak the counters if another thread may have been changing them at the fork. */
	if (!parent->counters.parallel && !session_state.keep_memory)
		free_session(parent);
}

struct counters *session_counters_slow_path(enum hook_context context)
{
	int saved_errno = errno;

	/* A child may have started threads before its first event. */
	lock_take(&session_state.page->handover_lock);
	if (!session_state.page->counters && current && phase != CHANGING)
		reopen_in_child();
	lock_release(&session_state.page->handover_lock);

	struct counters *counters = session_state.page->counters;

	if (!counters || !current || !is_active(current)) {
		counters = NULL;
		if (context == HOOK_SAFE)
			session_unhook();
		else if (change_phase(HOOKED, ENDED))
			runtime->unhook_later();
	}
	errno = saved_errno;
	return counters;
}

void session_lose(enum shm_loss loss)
{
	struct counters *counters = session_counters(HOOK_UNSAFE);

	if (counters)
		counters_lose(counters, loss, 1);
}

/* Called from the interpreter's malloc, on any thread. The lock keeps the session open. */
static void tick(void)
{
	if (!lock_try(&session_state.page->lock))
		return;

	int saved_errno = errno;
	/* A forked child has its parent's session until its first event. */
	bool has_ended = current && (!is_active(current) || (!session_state.page->counters &&
							     !current->settings.children));

	session_unlock();
	if (has_ended && change_phase(HOOKED, ENDED))
		runtime->unhook_later();
	errno = saved_errno;
}

static const char *thread_name(const struct shim_settings *settings, u32 tid)
{
	if (interpreter_got_thread_name())
		return interpreter_got_thread_name();
	for (int index = 0; index < SHIM_THREAD_NAMES_MAX && settings->thread_names[index].tid;
	     index++)
		if (settings->thread_names[index].tid == tid)
			return settings->thread_names[index].name;
	return settings->process_name;
}

struct counters_thread *session_find_thread(struct counters *counters, u64 key)
{
	struct counters_thread *thread = key ? counters_find_thread(counters, key) : NULL;
	u64 own_key = key ?: (u64)&session_local;

	if (!thread) {
		u32 tid = syscall(SYS_gettid);

		/* A thread that reuses another's key shows that the other has ended. */
		counters_end_thread(counters, own_key, session_now(counters));
		thread = counters_begin_thread(counters, own_key, tid,
					       thread_name(counters->settings, tid));
	}
	session_local = (struct session_local){ thread, key, session_state.thread_epoch };
	return thread;
}

void session_unhook(void)
{
	struct trace_session *session = current;

	if ((session && session_state.page->counters && is_active(session)) ||
	    !(change_phase(HOOKED, CHANGING) || change_phase(ENDED, CHANGING)))
		return;

	/* Until its first event, a child has its parent's session, perhaps half updated. */
	bool is_inherited = session && !session_state.page->counters;

	runtime->unhook();
	interpreter_got_unhook();
	make_current(NULL);
	if (is_inherited && session->counters.parallel)
		channel_close(&session->settings, session->counters.shm);
	else
		close_session(session);
	change_phase(CHANGING, UNHOOKED);
}

bool session_hook(void)
{
	session_unhook();
	if (!change_phase(UNHOOKED, CHANGING))
		return phase != CHANGING;
	session_lock();

	struct trace_session *session = session_state.page->waiting;

	session_state.page->waiting = NULL;
	session_unlock();
	/* A program may fork before it starts its interpreter. */
	if (!session && launch_settings.size)
		session = open_if_allowed(&launch_settings, &(enum shm_loss){ 0 });
	launch_settings.size = 0;
	if (session && !is_active(session)) {
		close_session(session);
		session = NULL;
	}
	if (session) {
		make_current(session);
		/* With unfiltered calls or lines, events are frequent enough without tick(). */
		interpreter_got_hook(runtime->file_address(),
				     session_hooks(&session->counters, TRACE_STACK_KINDS) &&
						     !*session->settings.patterns
					     ? NULL
					     : tick);
		runtime->hook(&session->counters);
		__atomic_store_n(&session->counters.shm->state, SHM_HOOKED, __ATOMIC_RELEASE);
	}
	change_phase(CHANGING, session ? HOOKED : UNHOOKED);
	return true;
}

/* Returns false in a process that has no interpreter. */
static bool set_up(void)
{
	for (size_t index = 0; !runtime && index < SHIM_COUNT(runtimes); index++)
		if (runtimes[index] &&
		    runtimes[index]->recognise(runtime_name, sizeof(runtime_name),
					       &runtime_is_known))
			runtime = runtimes[index];
	if (!runtime || session_state.page)
		return runtime;
	if (!fork_page_set_up())
		return false;

	void *page = (void *)syscall(SYS_mmap, NULL, PAGE_BYTES, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);

	if (page != MAP_FAILED && madvise(page, PAGE_BYTES, MADV_WIPEONFORK) == 0)
		session_state.page = page;
	return session_state.page;
}

/* Returns whether there is now a session that waits for its hooks. */
static bool begin(const struct shim_settings *settings, const char *name)
{
	struct trace_session *session = open_session(settings, name);

	if (session && !runtime_is_known) {
		close_session(session);
		return false;
	}
	session_lock();

	struct trace_session *stale = session_state.page->waiting;

	session_state.page->waiting = session;
	session_unlock();
	close_session(stale);
	return session;
}

void session_begin_at_launch(const struct shim_settings *settings)
{
	char name[COMM_BYTES];

	if (settings->size != sizeof(*settings) || channel_check(settings, name) != CHANNEL_ALLOWED)
		return;
	if (set_up() && begin(settings, name)) {
		launch_settings = *settings;
		runtime->await_start();
	} else if (!runtime) {
		/* A traced interpreter may have exec'd this program, which ends its trace. */
		channel_refuse(settings, ENOEXEC);
	}
}

void session_review_limits(void)
{
	if (!session_state.page || !lock_try(&session_state.page->lock))
		return;

	struct counters *counters = session_state.page->counters;
	bool must_end = current && !limits_allow_shm(sizeof(struct shared_memory));

	if (counters && must_end) {
		counters->shm->losses[SHM_LOST_LIMIT] = 1;
		__atomic_store_n(&counters->shm->owner, SHM_RELEASED, __ATOMIC_RELEASE);
	} else if (counters) {
		limits_set_budget(SHIM_COUNTERS_BYTES);
	}
	session_unlock();
	if (must_end && change_phase(HOOKED, ENDED))
		runtime->unhook_later();
}

void session_sample_heap(bool at_launch)
{
	if (set_up() && runtime_is_known)
		runtime->sample_heap(at_launch);
}

void session_repair_heap(void)
{
	if (runtime && runtime_is_known && runtime->repair_heap)
		runtime->repair_heap();
}

void session_release_heap(void)
{
	if (runtime && runtime_is_known)
		runtime->release_heap();
}

static bool is_busy(void)
{
	session_lock();

	const struct session_page *page = session_state.page;
	bool busy = (page->counters && recheck_active(current)) ||
		    (page->waiting && recheck_active(page->waiting));

	session_unlock();
	return busy;
}

/* A program may have loaded its interpreter after the shim. */
static bool set_up_when_injected(void)
{
	if (!runtime)
		linkage_bind_weak();
	return set_up();
}

bool session_is_early(void)
{
	return set_up_when_injected() && runtime_is_known && !runtime->has_started();
}

void session_request_hook(void)
{
	if (runtime && runtime->request_hook)
		runtime->request_hook();
}

void session_attach(const struct shim_settings *settings)
{
	if (!set_up_when_injected())
		channel_refuse(settings, ENOEXEC);
	else if (is_busy())
		channel_refuse(settings, EBUSY);
	else if (begin(settings, NULL))
		runtime->hook_later();
}
