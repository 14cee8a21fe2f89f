/* A thread resumes unchanged after remote calls, even if its tracer dies at any ptrace call. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../programs/zoo/registers.h"
#include "base/procfs.h"
#include "inject/remote_call/libraries.h"
#include "unit.h"

#define UNINSTRUMENTED __attribute__((no_sanitize("address", "undefined")))
#define SETXID_SIGNAL 33

static volatile struct {
	int is_ready, is_done, calls, ptrace_calls_left, was_signalled;
	void (*during_call)(void);
} * shared;

static pthread_mutex_t mutexes[2] = { PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
				      PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };
static struct stub stub;
static int pipe_fds[2];

/* Replaces libc's ptrace(), to kill the tracer at a chosen call. */
long ptrace(enum __ptrace_request request, ...)
{
	va_list list;

	va_start(list, request);

	long tid = va_arg(list, pid_t), address = va_arg(list, long), data = va_arg(list, long);

	va_end(list);
	if (!shared->ptrace_calls_left--)
		raise(SIGKILL);
	return syscall(SYS_ptrace, request, tid, address, data);
}

static UNINSTRUMENTED u64 remote_function(u64 first, u64 second)
{
	volatile char deep[100000];

	for (size_t at = 0; at < sizeof(deep); at += 64)
		deep[at] = 1;
	shared->calls += mutexes[0].__data.__count == 1 && mutexes[1].__data.__count == 1;
	syscall(SYS_close, -1);
	if (shared->during_call)
		shared->during_call();
	__asm__ volatile("vzeroall; xor %%ecx, %%ecx; xor %%r11d, %%r11d" ::: "rcx", "r11", "cc");
	return first + second;
}

static bool spin(void)
{
	bool survive = true;

	errno = EDOM;
	for (shared->is_ready = true; !shared->is_done;)
		survive &= registers_survive(200000);
	return survive && errno == EDOM;
}

/* The kernel resumes a timed poll() with restart_syscall(). */
static bool await_byte(void)
{
	shared->is_ready = true;
	return syscall(SYS_poll, &(struct pollfd){ pipe_fds[0], POLLIN }, 1, 100000) == 1;
}

static void note_signal(int number)
{
	shared->was_signalled = true;
}

/* Hangs if pause() is wrongly restarted after the handler has run. */
static bool await_signal(void)
{
	signal(SIGUSR2, note_signal);
	shared->is_ready = true;
	return syscall(SYS_pause) < 0 && errno == EINTR && shared->was_signalled;
}

static u64 own_size(void)
{
	struct procfs_memory memory;

	procfs_memory(getpid(), &memory);
	return memory.virtual_bytes;
}

static G_NORETURN void run_target(bool (*work)(void))
{
	sigset_t mask;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	own_size();

	u64 size = own_size();
	int free_fd = dup(0);

	close(free_fd);

	bool is_right = work();

	sigprocmask(SIG_SETMASK, NULL, &mask);
	_exit(!is_right							    ? 1
	      : !sigismember(&mask, SIGUSR1) || sigismember(&mask, SIGUSR2) ? 2
	      : mutexes[0].__data.__lock || mutexes[1].__data.__lock	    ? 3
	      : dup(0) != free_fd					    ? 4
	      : own_size() != size					    ? 5
									    : 0);
}

static G_NORETURN void run_tracer(pid_t target)
{
	struct libraries *libraries = libraries_read(target);
	struct remote_setup setup = { &stub, NULL, libraries->errno_location, SETXID_SIGNAL };
	struct remote_locks locks = libraries->loader_locks;
	struct held_thread thread;
	struct remote_call *remote =
		held_thread_begin(&thread, target) ? remote_call_begin(&thread, &setup) : NULL;
	u64 sum = 0;
	int fd = -1;

	locks.mutexes = (struct span){ (u64)mutexes, sizeof(mutexes) };
	if (!remote || !remote_call_create_memfd(remote, remote_call_push(remote, "x", 2), &fd) ||
	    !remote_call(remote, &locks, (u64)remote_function, 2, 3, &sum))
		_exit(1);
	remote_call_end(remote);
	held_thread_end(&thread);
	_exit(sum != 5 || fd < 0 || stub_owner_tid(&stub, target));
}

static int status_of(pid_t pid)
{
	int status = -1;

	waitpid(pid, &status, 0);
	return status;
}

/* Kills the tracer after `ptrace_calls` calls. Returns whether it had finished by then. */
static bool check(bool (*work)(void), int ptrace_calls)
{
	shared->is_ready = shared->is_done = shared->calls = 0;
	shared->ptrace_calls_left = ptrace_calls;
	assert_int_equal(pipe(pipe_fds), 0);

	pid_t target = fork();
	struct procfs_thread thread = { 0 };

	if (!target)
		run_target(work);
	while (!shared->is_ready || (work != spin && thread.state != 'S')) {
		usleep(200);
		procfs_read_thread(target, &thread);
	}

	pid_t tracer = fork();

	if (!tracer)
		run_tracer(target);

	int tracer_status = status_of(tracer);

	shared->is_done = true;
	assert_int_equal(write(pipe_fds[1], "", 1), 1);
	assert_int_equal(status_of(target), 0);
	assert_true(tracer_status == SIGKILL || (tracer_status == 0 && shared->calls == 1));
	close(pipe_fds[0]);
	close(pipe_fds[1]);
	return tracer_status == 0;
}

static void check_each_step(bool (*work)(void))
{
	int ptrace_calls = 0;

	while (!check(work, ptrace_calls))
		ptrace_calls++;
	assert_true(ptrace_calls > 100);
}

static void a_running_thread_keeps_its_registers(void **state)
{
	check_each_step(spin);
}

static void a_system_call_resumes(void **state)
{
	check_each_step(await_byte);
}

static void send_signal(void)
{
	kill(getpid(), SIGUSR2);
}

static void send_signal_and_end_tracer(void)
{
	send_signal();
	shared->ptrace_calls_left = 0;
}

static void a_signal_meanwhile_ends_the_wait(void **state)
{
	shared->during_call = send_signal;
	assert_true(check(await_signal, -1));
	shared->during_call = send_signal_and_end_tracer;
	assert_false(check(await_signal, -1));
}

static int set_up(void **state)
{
	struct libraries *libraries = libraries_read(getpid());

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	stub = libraries->stub;
	stub.fd = dup(stub.fd);
	libraries_free(libraries);
	return !stub.place.size;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_running_thread_keeps_its_registers),
		cmocka_unit_test(a_system_call_resumes),
		cmocka_unit_test(a_signal_meanwhile_ends_the_wait),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
