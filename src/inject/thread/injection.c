#include "inject/thread/injection.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "inject/remote_call/errors.h"
#include "inject/remote_call/helper.h"
#include "inject/remote_call/loader_locks.h"
#include "inject/thread/attempt.h"
#include "inject/thread/limits.h"
#include "inject/thread/seccomp_check.h"
#include "inject/thread/thread_state.h"
#include "ptrace/blocked_call.h"
#include "walk/user/user_walk.h"

#define SEARCH_TIMEOUT_SECONDS 5
#define SEARCH_TIMEOUT_NS (SEARCH_TIMEOUT_SECONDS * NS_PER_SECOND)
/* How long to look for a thread whose wait would not need a restart. */
#define FIRST_CHOICE_NS (100 * NS_PER_MS)
/* How long to try only threads other than the main one. */
#define OTHER_THREADS_NS (10 * NS_PER_MS)
/* The longer limit while one of them is runnable in a system call, as just after a ptrace stop. */
#define WOKEN_THREADS_NS (500 * NS_PER_MS)
/* How long to try only the main thread, if the injection prefers it. */
#define MAIN_THREAD_NS NS_PER_SECOND
#define RETRY_US 1000
#define REREAD_NS (100 * NS_PER_MS)
/* The arena that glibc's malloc reserves, permanently, on a non-main thread's first call. */
#define THREAD_ARENA_BYTES (64UL << 20)

struct injection {
	struct attempts attempts;
	u64 start_ns; /* of the search for a thread */
	/* When the search last found a non-main thread runnable in a system call, or else began. */
	u64 woken_ns;
	u64 read_ns; /* when `libraries` was last read */
	/* tid -> the stack pointer at which it was blocked when its stack was found unsafe. */
	GHashTable *rejected;
	bool holds_locks; /* the remote calls may take the dynamic loader's locks */
	unsigned int obstacles; /* a bit for each enum attempt_result seen */
};

static bool fail_to_inspect(pid_t pid, int code, GError **error)
{
	if (code == ENOENT || code == ESRCH || procfs_is_ending(pid))
		return inject_fail(error, INJECT_EXITED);
	return attempt_explain(NULL, procfs_live_thread(pid), EPERM, error);
}

/* flock() on /proc/PID/maps keeps two injections from overwriting each other's stub. */
static bool open_and_lock(struct attempts *attempts, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", procfs_live_thread(attempts->pid));
	u64 end_ns = clock_now_ns() + 2 * SEARCH_TIMEOUT_NS;

	attempts->program = procfs_program(attempts->pid);
	attempts->maps = open(path, O_RDONLY | O_CLOEXEC);
	if (attempts->maps < 0)
		return fail_to_inspect(attempts->pid, errno, error);
	while (flock(attempts->maps, LOCK_EX | LOCK_NB) < 0) {
		if (clock_now_ns() > end_ns || helper_is_orphaned())
			return inject_fail(error, "another transect is injecting into it\n"
						  "Try again when that has ended.");
		g_usleep(RETRY_US);
	}
	return true;
}

static bool read_libraries(struct injection *injection, GError **error)
{
	struct attempts *attempts = &injection->attempts;

	libraries_free(attempts->libraries);
	attempts->libraries = libraries_read(attempts->pid);
	injection->read_ns = clock_now_ns();
	g_hash_table_remove_all(injection->rejected);

	const struct libraries *libraries = attempts->libraries;

	if (!libraries || !libraries->all->len)
		return fail_to_inspect(attempts->pid, libraries ? ESRCH : errno, error);
	if (!libraries->dlopen || !libraries->dlerror || !libraries->errno_location)
		return inject_refuse(error, "it has no shared C library");
	if (!libraries->stub.place.size)
		return inject_refuse(error, "none of its files has enough padding after its code");
	attempts->stub_owner_tid = stub_owner_tid(&libraries->stub, attempts->pid);
	return true;
}

static bool check_state(const struct attempts *attempts, GError **error)
{
	pid_t tid = procfs_live_thread(attempts->pid);
	struct procfs_thread thread = { 0 };

	procfs_read_thread(tid, &thread);
	if (thread.state == 'T' || thread.state == 't')
		return attempt_explain(attempts, tid, thread.state == 'T' ? EAGAIN : EPERM, error);
	if (thread_has_shadow_stack(tid))
		return inject_refuse(error, "it has a shadow stack");
	return true;
}

struct injection *injection_begin(pid_t pid, unsigned int *cut_transfers, GError **error)
{
	struct injection *injection = g_new(struct injection, 1);

	*injection = (struct injection){
		.attempts = { .pid = pid, .walk = user_walk_new(NULL) },
		.rejected = g_hash_table_new(NULL, NULL),
	};
	injection->attempts.cut_transfers = cut_transfers;
	if (open_and_lock(&injection->attempts, error) &&
	    check_state(&injection->attempts, error) && read_libraries(injection, error))
		return injection;
	injection_end(injection);
	return NULL;
}

void injection_end(struct injection *injection)
{
	struct attempts *attempts = &injection->attempts;

	injection_return_thread(injection);
	if (attempts->maps >= 0)
		close(attempts->maps);
	libraries_free(attempts->libraries);
	user_walk_free(attempts->walk);
	g_hash_table_unref(injection->rejected);
	g_free(injection);
}

const struct libraries *injection_libraries(const struct injection *injection)
{
	return injection->attempts.libraries;
}

void injection_return_thread(struct injection *injection)
{
	const struct attempts *attempts = &injection->attempts;
	pid_t owner = attempts->remote ? procfs_namespace_tid(attempts->thread.tid) : 0;

	attempt_release(&injection->attempts);
	if (owner && injection->holds_locks)
		loader_locks_unlock_in_children(attempts->pid,
						attempts->libraries->loader_locks.mutexes,
						attempts->libraries->loader_debug, owner);
}

bool injection_explain_call(const struct injection *injection, GError **error)
{
	return attempt_explain(&injection->attempts, injection->attempts.thread.tid, errno, error);
}

static bool has_exited(pid_t pid)
{
	return !procfs_thread_is_alive(procfs_live_thread(pid));
}

static bool give_up(const struct injection *injection, GError **error)
{
	static const char *const places[ATTEMPT_RESULTS] = {
		[ATTEMPT_IN_KERNEL] = "busy in the kernel",
		[ATTEMPT_IN_TRANSFER] = "in a read or write that a stop would cut short",
		[ATTEMPT_IN_TIMED_WAIT] = "in a wait whose timeout a stop would start again",
		[ATTEMPT_IN_OTHER_CALL] = "in a system call that a stop might make fail",
		[ATTEMPT_IN_LIBRARY] = "inside the C library, the loader or an allocator",
		[ATTEMPT_IN_HANDLER] = "in a signal handler",
		[ATTEMPT_IN_SHUTDOWN] = "shutting its interpreter down",
		[ATTEMPT_IN_UNKNOWN_CODE] = "in code that could not be identified",
		[ATTEMPT_NOT_PTHREAD] = "unknown to the C library",
		[ATTEMPT_IN_STUB] = "kept waiting by an earlier injection",
		[ATTEMPT_LOADER_IS_LOCKED] = "kept waiting by the dynamic loader's lock",
	};
	g_autoptr(GString) list = g_string_new("");

	if (has_exited(injection->attempts.pid))
		return inject_fail(error, INJECT_EXITED);
	for (unsigned int result = 0; result < ATTEMPT_RESULTS; result++)
		if (places[result] && injection->obstacles >> result & 1)
			g_string_append_printf(list, "%s%s", list->len ? "; or " : "",
					       places[result]);
	return inject_refuse(error, "for %d s, each thread was %s", SEARCH_TIMEOUT_SECONDS,
			     list->str);
}

static bool wait_to_retry(struct injection *injection, GError **error)
{
	g_usleep(RETRY_US);

	u64 waited_ns = clock_now_ns() - injection->start_ns;

	injection->attempts.accepts_restarts = waited_ns > FIRST_CHOICE_NS;
	if (waited_ns >= SEARCH_TIMEOUT_NS || has_exited(injection->attempts.pid) ||
	    helper_is_orphaned())
		return give_up(injection, error);
	return true;
}

/*
 * The shim's hooks run on every thread, and each thread has its own seccomp filters, which can be
 * read only while it is stopped. A thread that cannot be stopped is assumed to have the filters of
 * any other with the same number of them. Returns ATTEMPT_DONE or ATTEMPT_FAILED, or else the
 * reason why a thread with unchecked filters could not be stopped.
 */
static enum attempt_result check_all_filters(struct injection *injection,
					     const struct injection_needs *needs,
					     GHashTable *checked, GError **error)
{
	struct attempts *attempts = &injection->attempts;
	g_autoptr(GArray) threads = procfs_threads(attempts->pid);
	g_autoptr(GHashTable) unread = g_hash_table_new(NULL, NULL); /* filter count -> result */
	g_autoptr(GHashTable) read = g_hash_table_new(NULL, NULL);

	for (guint index = 0; index < threads->len; index++) {
		pid_t tid = g_array_index(threads, pid_t, index);
		void *count = GINT_TO_POINTER(seccomp_count_filters(tid));

		if (seccomp_is_strict(tid)) {
			inject_refuse(error, "it is in seccomp's strict mode");
			return ATTEMPT_FAILED;
		}
		if (count && !g_hash_table_contains(checked, GINT_TO_POINTER(tid))) {
			struct blocked_call call = blocked_call_read(tid);
			enum attempt_result result = attempt_hold(attempts, tid, &call, error);

			if (result == ATTEMPT_DONE &&
			    !attempt_check_filters(attempts, needs, error))
				result = ATTEMPT_FAILED;
			attempt_release(attempts);
			if (result == ATTEMPT_FAILED)
				return result;
			if (result > ATTEMPT_GONE)
				g_hash_table_insert(unread, count, GINT_TO_POINTER(result));
			if (result != ATTEMPT_DONE)
				continue;
			g_hash_table_add(checked, GINT_TO_POINTER(tid));
		}
		g_hash_table_add(read, count);
	}

	GHashTableIter iterator;
	void *count, *result;

	for (g_hash_table_iter_init(&iterator, unread);
	     g_hash_table_iter_next(&iterator, &count, &result);)
		if (!g_hash_table_contains(read, count))
			return GPOINTER_TO_INT(result);
	return ATTEMPT_DONE;
}

static bool await_filter_check(struct injection *injection, const struct injection_needs *needs,
			       GError **error)
{
	g_autoptr(GHashTable) checked = g_hash_table_new(NULL, NULL);

	do {
		enum attempt_result result = check_all_filters(injection, needs, checked, error);

		if (result == ATTEMPT_DONE || result == ATTEMPT_FAILED)
			return result == ATTEMPT_DONE;
		injection->obstacles |= 1U << result;
	} while (wait_to_retry(injection, error));
	return false;
}

static bool depends_on_stack(enum attempt_result result)
{
	return result >= ATTEMPT_IN_LIBRARY && result <= ATTEMPT_NOT_PTHREAD;
}

/* Tries the thread only if it is blocked or, with `when_blocked` false, only if it is runnable. */
static enum attempt_result try_thread(struct injection *injection, pid_t tid, bool when_blocked,
				      const struct injection_needs *needs, GError **error)
{
	struct procfs_thread thread;

	if (!procfs_read_thread(tid, &thread) || (thread.state != 'R') != when_blocked)
		return ATTEMPT_GONE;

	struct blocked_call call = blocked_call_read(tid);
	void *key = GINT_TO_POINTER(tid), *sp = GSIZE_TO_POINTER(call.sp);

	if (sp && g_hash_table_lookup(injection->rejected, key) == sp)
		return ATTEMPT_GONE;

	enum attempt_result result =
		attempt_begin_calls(&injection->attempts, tid, &call, needs, error);

	if (sp && injection->attempts.blocked_sp == call.sp && depends_on_stack(result))
		g_hash_table_insert(injection->rejected, key, sp);
	if (result == ATTEMPT_IN_KERNEL && tid != injection->attempts.pid)
		injection->woken_ns = clock_now_ns();
	injection->obstacles |= 1U << result;
	return result;
}

/* Tries the threads from `first` up to `end`, blocked ones first: a stop costs them nothing. */
static enum attempt_result try_threads(struct injection *injection, const pid_t *first,
				       const pid_t *end, const struct injection_needs *needs,
				       GError **error)
{
	for (int when_blocked = true; when_blocked >= 0; when_blocked--) {
		for (const pid_t *tid = first; tid < end; tid++) {
			enum attempt_result result =
				try_thread(injection, *tid, when_blocked, needs, error);

			if (result == ATTEMPT_DONE || result == ATTEMPT_FAILED)
				return result;
		}
	}
	return ATTEMPT_GONE;
}

/*
 * While the main thread is stopped, the kernel delivers process-directed signals to another thread.
 * They then do not interrupt the main thread's sleep, which some interpreters and other programs
 * rely on. So the main thread is the last choice.
 */
static enum attempt_result try_each_thread(struct injection *injection, bool main_only,
					   const struct injection_needs *needs, GError **error)
{
	pid_t pid = injection->attempts.pid;
	g_autoptr(GArray) threads = procfs_threads(pid);
	const pid_t *all = (pid_t *)threads->data;
	u64 now_ns = clock_now_ns(), waited_ns = now_ns - injection->start_ns;
	bool has_others = !main_only && threads->len > 1 &&
			  (!needs->prefers_main_thread || waited_ns > MAIN_THREAD_NS);

	attempt_find_stub_owner(&injection->attempts);

	/* /proc lists the main thread first. */
	enum attempt_result result =
		has_others ? try_threads(injection, all + 1, all + threads->len, needs, error)
			   : ATTEMPT_GONE;
	bool awaits_others = has_others && waited_ns < WOKEN_THREADS_NS &&
			     now_ns < injection->woken_ns + OTHER_THREADS_NS;

	if (result != ATTEMPT_GONE || awaits_others)
		return result;
	return try_threads(injection, &pid, &pid + 1, needs, error);
}

static bool reread_if_stale(struct injection *injection, GError **error)
{
	if (!(injection->obstacles >> ATTEMPT_IN_UNKNOWN_CODE & 1) ||
	    clock_now_ns() < injection->read_ns + REREAD_NS)
		return true;
	return read_libraries(injection, error);
}

struct remote_call *injection_borrow(struct injection *injection,
				     const struct injection_needs *needs, GError **error)
{
	struct attempts *attempts = &injection->attempts;
	struct injection_needs with_arena = *needs;

	injection->start_ns = injection->woken_ns = clock_now_ns();
	with_arena.address_bytes += attempts->libraries->is_musl ? 0 : THREAD_ARENA_BYTES;
	if (!limits_check(attempts->pid, needs, error) ||
	    !await_filter_check(injection, needs, error))
		return NULL;

	injection->holds_locks = true;

	bool main_only = !limits_check(attempts->pid, &with_arena, NULL);

	do {
		if (try_each_thread(injection, main_only, needs, error) != ATTEMPT_GONE)
			return attempts->remote;
		attempts->accepts_cut_stacks = true;
	} while (wait_to_retry(injection, error) && reread_if_stale(injection, error));
	return NULL;
}

struct remote_call *injection_borrow_thread(struct injection *injection, pid_t tid,
					    const struct injection_needs *needs, bool *is_final)
{
	struct blocked_call call = blocked_call_read(tid);

	injection->attempts.accepts_cut_stacks = injection->attempts.accepts_restarts = true;
	attempt_find_stub_owner(&injection->attempts);

	enum attempt_result result =
		attempt_begin_calls(&injection->attempts, tid, &call, needs, NULL);

	/* `call` may be stale: a stop to read the stack leaves the thread ATTEMPT_IN_KERNEL. */
	*is_final = result == ATTEMPT_FAILED || result == ATTEMPT_GONE ||
		    (call.is_blocked && result > ATTEMPT_IN_KERNEL && result < ATTEMPT_IN_STUB);
	return injection->attempts.remote;
}
