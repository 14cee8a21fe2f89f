#include "backend/ptrace/tracees.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/ptrace/set_id.h"
#include "base/clock.h"
#include "base/procfs.h"
#include "ptrace/pending_signals.h"
#include "ptrace/stopped.h"

/* Threads and children can start while we list them. */
#define LIST_ROUNDS_MAX 8
#define STOPS_AT_A_TIME 64
#define WAIT_FLAGS (__WALL | __WNOTHREAD | WNOHANG)

struct thread_group {
	uint64_t image_start_ns;
	unsigned int threads;
};

struct tracees {
	const struct backend_config *config;
	struct tracee_callbacks callbacks;
	GHashTable *threads, *groups;
	int process_count, command_is_stopped, signal_fd;
	pid_t command; /* or 0 */
	bool awaits_exec; /* the command has not called exec, and is still a copy of transect */
};

struct tracee *tracees_find(const struct tracees *tracees, pid_t tid)
{
	return g_hash_table_lookup(tracees->threads, GINT_TO_POINTER(tid));
}

static struct thread_group *group_of(const struct tracees *tracees, pid_t pid)
{
	return g_hash_table_lookup(tracees->groups, GINT_TO_POINTER(pid));
}

static struct tracee *add(struct tracees *tracees, pid_t pid, pid_t tid, uint64_t image_start_ns)
{
	struct thread_group *group = group_of(tracees, pid);

	if (!group) {
		group = g_memdup2(&(struct thread_group){ image_start_ns }, sizeof(*group));
		g_hash_table_insert(tracees->groups, GINT_TO_POINTER(pid), group);
		g_atomic_int_inc(&tracees->process_count);
	}

	struct tracee *tracee =
		g_memdup2(&(struct tracee){ pid, tid, group->image_start_ns, SAMPLE_TIMER_INIT },
			  sizeof(*tracee));

	group->threads++;
	g_hash_table_insert(tracees->threads, GINT_TO_POINTER(tid), tracee);
	if (!tracees->awaits_exec)
		tracees->callbacks.on_new_thread(tracees->callbacks.context, tracee);
	return tracee;
}

static void drop(struct tracees *tracees, struct tracee *tracee)
{
	if (!tracee)
		return;

	bool is_last = !--group_of(tracees, tracee->pid)->threads;

	tracees->callbacks.on_end(tracees->callbacks.context, tracee, is_last);
	if (is_last) {
		g_hash_table_remove(tracees->groups, GINT_TO_POINTER(tracee->pid));
		g_atomic_int_add(&tracees->process_count, -1);
	}
	g_hash_table_remove(tracees->threads, GINT_TO_POINTER(tracee->tid));
}

static bool refuse(pid_t pid, pid_t tid, GError **error)
{
	g_autofree char *tracer = procfs_status(tid, "TracerPid");
	long scope = procfs_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);

	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_PERM,
		    "cannot attach to process %d without BPF: %s", pid,
		    tracer && !g_str_equal(tracer, "0")
			    ? "a debugger or strace is attached to it\nDetach that first."
		    : scope >= 2 ? "kernel.yama.ptrace_scope forbids ptrace\nRun transect with "
				   "sudo, or lower that to 1."
		    : scope ? "kernel.yama.ptrace_scope allows only our own children\nLaunch it "
			      "with transect, or use sudo."
			    : "ptrace is not allowed, as for another user's process or under "
			      "seccomp\nRun transect "
			      "with sudo, or as that user; in a container, allow ptrace.");
	return false;
}

/* PTRACE_SEIZE fails for a thread that has exited, or that was auto-attached at its clone. */
static bool needs_no_seizing(pid_t tid)
{
	g_autofree char *tracer = procfs_status(tid, "TracerPid"),
			*own = g_strdup_printf("%d", gettid());

	return !procfs_thread_is_alive(tid) || !g_strcmp0(tracer, own);
}

/* Returns how many threads were newly seized, or -1. */
static int seize_threads(struct tracees *tracees, pid_t pid, GError **error)
{
	const struct backend_config *config = tracees->config;
	bool is_dump = config->features & FEATURE_DUMP;
	long follow =
		PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD |
		(config->target.tids || is_dump ? 0 : PTRACE_O_TRACECLONE) |
		(config->target.children && !is_dump ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK
						     : 0);
	g_autoptr(GArray) threads = procfs_threads(pid);
	int count = 0;

	for (guint index = 0; index < threads->len; index++) {
		pid_t tid = g_array_index(threads, pid_t, index);

		if (tracees_find(tracees, tid) ||
		    (config->target.tids && !procfs_list_has(config->target.tids, tid)))
			continue;
		if (ptrace(PTRACE_SEIZE, tid, NULL, follow) == 0) {
			add(tracees, pid, tid, 0);
			count++;
		} else if (!needs_no_seizing(tid)) {
			refuse(pid, tid, error);
			return -1;
		}
	}
	return count;
}

static bool seize_all(struct tracees *tracees, GError **error)
{
	const struct backend_config *config = tracees->config;
	g_autoptr(GArray) pids = g_array_copy((GArray *)config->target.pids);

	for (int round = 0, seized = 1; seized && round < LIST_ROUNDS_MAX; round++) {
		if (config->target.children && !config->target.awaits_exec)
			procfs_add_descendants(pids);
		seized = 0;
		for (guint index = 0; index < pids->len; index++) {
			bool is_named = index < config->target.pids->len;
			pid_t pid = g_array_index(pids, pid_t, index);
			int count = pid == getpid() && !is_named
					    ? 0
					    : seize_threads(tracees, pid, is_named ? error : NULL);

			if (count < 0 && is_named)
				return false;
			if (count < 0 && !round)
				tracees->callbacks.on_loss(tracees->callbacks.context,
							   EVENTS_NOT_PERMITTED);
			seized += MAX(count, 0);
		}
	}
	return true;
}

struct tracees *tracees_new(const struct backend_config *config,
			    const struct tracee_callbacks *callbacks, GError **error)
{
	struct tracees *tracees = g_new(struct tracees, 1);
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	*tracees =
		(struct tracees){ config,
				  *callbacks,
				  g_hash_table_new_full(NULL, NULL, NULL, g_free),
				  g_hash_table_new_full(NULL, NULL, NULL, g_free),
				  .signal_fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC),
				  .command = config->target.awaits_exec
						     ? g_array_index(config->target.pids, pid_t, 0)
						     : 0,
				  .awaits_exec = config->target.awaits_exec };
	if (!seize_all(tracees, error))
		g_clear_pointer(&tracees, tracees_free);
	return tracees;
}

void tracees_free(struct tracees *tracees)
{
	if (!tracees)
		return;

	g_autoptr(GList) all = tracees_list(tracees);

	for (const GList *at = all; at; at = at->next)
		sample_timer_end(&((struct tracee *)at->data)->timer);
	close(tracees->signal_fd);
	g_hash_table_unref(tracees->threads);
	g_hash_table_unref(tracees->groups);
	g_free(tracees);
}

int tracees_fd(const struct tracees *tracees)
{
	return tracees->signal_fd;
}

/* The thread that called exec has become the main one, and all others have gone. */
static void take_exec(struct tracees *tracees, pid_t pid)
{
	unsigned long former = 0;

	ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former);
	drop(tracees, tracees_find(tracees, (pid_t)former));
	drop(tracees, tracees_find(tracees, pid));
	tracees->awaits_exec = false;
	if (group_of(tracees, pid))
		group_of(tracees, pid)->image_start_ns = clock_now_ns();

	/* The registers are not final until the call returns. */
	add(tracees, pid, pid, clock_now_ns());
	ptrace(PTRACE_SYSCALL, pid, NULL, NULL);
}

static void detach_set_id(struct tracees *tracees, struct tracee *tracee)
{
	pid_t tid = tracee->tid;

	if (!set_id_repeat_exec(tid))
		g_message("process %d runs a program that we may not read, and lacks any set-id "
			  "rights of that\n"
			  "If it needs them, run transect with sudo.",
			  tid);
	tracees->callbacks.on_loss(tracees->callbacks.context, EVENTS_NOT_PERMITTED);
	drop(tracees, tracee);
	ptrace(PTRACE_DETACH, tid, NULL, NULL);
}

/* Without ptrace, neither our stop nor an ignored signal would have interrupted its syscall. */
static void repair_call(struct tracees *tracees, struct tracee *tracee, bool is_fresh, bool is_ours)
{
	enum stopped_transfer transfer = stopped_repair_transfer(tracee->tid, is_ours);

	stopped_restart_call(tracee->tid, is_fresh);
	if (transfer == TRANSFER_REPEATED)
		tracee->call_stops = 2;
	else if (transfer == TRANSFER_CUT)
		tracees->callbacks.on_loss(tracees->callbacks.context, EVENTS_CUT_SHORT);
}

/* Returns the signal to pass on. */
static long take_signal(struct tracees *tracees, struct tracee *tracee, int number)
{
	siginfo_t signal;
	bool is_ours = number == SAMPLE_TIMER_SIGNAL &&
		       ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &signal) == 0 &&
		       tracees->callbacks.on_stop(tracees->callbacks.context, tracee, &signal);

	repair_call(tracees, tracee, is_ours, is_ours);
	if (!is_ours && stopped_call_has_failed(tracee->tid) &&
	    procfs_ignores_signal(tracee->tid, number))
		tracees->callbacks.on_loss(tracees->callbacks.context, EVENTS_WAITS_FAILED);
	return is_ours ? 0 : number;
}

static void take_stop(struct tracees *tracees, struct tracee *tracee, int status)
{
	int event = status >> 16, number = WSTOPSIG(status);
	bool was_interrupted = tracee->is_interrupted, is_at_call = number == (SIGTRAP | 0x80);
	bool is_job_stop = event == PTRACE_EVENT_STOP && number != SIGTRAP;
	long signal = 0;

	/* Any stop consumes a pending PTRACE_INTERRUPT. */
	tracee->is_interrupted = false;
	if (tracee->pid == tracees->command)
		g_atomic_int_set(&tracees->command_is_stopped, is_job_stop);
	if (is_at_call && !tracee->call_stops && set_id_may_be_missed(tracee->pid)) {
		detach_set_id(tracees, tracee);
		return;
	}
	if (is_at_call && tracee->call_stops) {
		/* The repeated system call has returned: attribute its time to this stack. */
		if (!--tracee->call_stops)
			tracees->callbacks.on_stop(tracees->callbacks.context, tracee, NULL);
	} else if (was_interrupted && event == PTRACE_EVENT_STOP) {
		tracees->callbacks.on_stop(tracees->callbacks.context, tracee, NULL);
		blocked_call_restart(tracee->tid, &tracee->interrupted_call);
		repair_call(tracees, tracee, true, true);
	} else if (!event && !is_at_call) {
		signal = take_signal(tracees, tracee, number);
	}
	if (tracee->tid != tracee->pid && !is_job_stop)
		pending_signals_await_main_thread(tracee->tid);
	ptrace(is_job_stop	    ? PTRACE_LISTEN
	       : tracee->call_stops ? PTRACE_SYSCALL
				    : PTRACE_CONT,
	       tracee->tid, NULL, signal);
}

static void take_status(struct tracees *tracees, pid_t tid, int status)
{
	if (status >> 16 == PTRACE_EVENT_EXEC) {
		take_exec(tracees, tid);
		return;
	}

	struct tracee *tracee = tracees_find(tracees, tid);
	pid_t pid = tracee ? tracee->pid : procfs_process_of(tid);

	if (!tracee && !tracees->config->target.children && !group_of(tracees, pid))
		ptrace(PTRACE_DETACH, tid, NULL, NULL);
	else
		take_stop(tracees, tracee ?: add(tracees, pid, tid, clock_now_ns()), status);
}

bool tracees_serve(struct tracees *tracees)
{
	struct signalfd_siginfo unused;

	if (read(tracees->signal_fd, &unused, sizeof(unused)) < 0 && errno != EAGAIN)
		return false;
	for (int stops = 0; stops < STOPS_AT_A_TIME; stops++) {
		siginfo_t child = { 0 };
		int status;

		/* WNOWAIT: the session reaps a command, and reaping loses a thread's times. */
		if (waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WNOWAIT | WAIT_FLAGS) < 0 ||
		    !child.si_pid)
			return true;
		if (child.si_code != CLD_TRAPPED && child.si_code != CLD_STOPPED) {
			drop(tracees, tracees_find(tracees, child.si_pid));
			if (child.si_pid == tracees->command)
				return false;
			waitpid(child.si_pid, &status, WAIT_FLAGS);
			continue;
		}

		siginfo_t stop = { 0 };

		if (waitid(P_PID, child.si_pid, &stop, WSTOPPED | WAIT_FLAGS) == 0 && stop.si_pid)
			take_status(tracees, stop.si_pid, stop.si_status << 8 | 0x7f);
	}
	/* More stops may be waiting, so keep the signalfd readable. */
	raise(SIGCHLD);
	return true;
}

GList *tracees_list(const struct tracees *tracees)
{
	return tracees->awaits_exec ? NULL : g_hash_table_get_values(tracees->threads);
}

void tracees_interrupt(struct tracee *tracee)
{
	if (!tracee->is_interrupted && !tracee->call_stops)
		tracee->is_interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) == 0;
}

bool tracees_interrupt_harmlessly(struct tracee *tracee)
{
	if (tracee->is_interrupted)
		return true;
	tracee->interrupted_call = blocked_call_read(tracee->tid);

	enum stop_effect effect = tracee->interrupted_call.effect;

	if (effect == STOP_HARMLESS || effect == STOP_NEEDS_RESTART)
		tracees_interrupt(tracee);
	return effect == STOP_HARMLESS || effect == STOP_NEEDS_RESTART || effect == STOP_TOO_SOON;
}

bool tracees_command_is_stopped(const struct tracees *tracees)
{
	return g_atomic_int_get(&tracees->command_is_stopped);
}

unsigned int tracees_count_processes(const struct tracees *tracees)
{
	return g_atomic_int_get(&tracees->process_count);
}
