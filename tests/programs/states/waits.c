/*
 * A thread for each kind of wait. A thread's name starts with its state, or with "idle_" and its
 * state.
 */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREAD(name) static __attribute__((noinline)) void *name(void *unused)

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_t first;

static int new_socket(void)
{
	int ends[2];

	return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ? -1 : ends[0];
}

static int new_pipe(void)
{
	int ends[2];

	return pipe(ends) ? -1 : ends[0];
}

static __attribute__((noinline)) void await_answer(void)
{
	pthread_mutex_lock(&guard);
	pthread_cond_wait(&never, &guard);
	abort();
}

THREAD(lock_mutex)
{
	pthread_mutex_lock(&held);
	abort();
}

THREAD(lock_rwlock)
{
	pthread_rwlock_rdlock(&written);
	abort();
}

THREAD(socket_recv)
{
	char byte;

	recv(new_socket(), &byte, 1, 0);
	abort();
}

THREAD(socket_poll)
{
	poll(&(struct pollfd){ new_socket(), POLLIN }, 1, -1);
	abort();
}

THREAD(pipe_poll)
{
	poll(&(struct pollfd){ new_pipe(), POLLIN }, 1, -1);
	abort();
}

THREAD(poll_both)
{
	poll((struct pollfd[]){ { new_socket(), POLLIN }, { new_pipe(), POLLIN } }, 2, -1);
	abort();
}

THREAD(sleep_plain)
{
	sleep(3600);
	abort();
}

THREAD(child_wait)
{
	char byte;

	/* The child ends with standard input. It waits on a pipe, so it needs another name. */
	if (fork() == 0) {
		pthread_setname_np(pthread_self(), "reader");
		_exit(read(0, &byte, 1) < 0);
	}
	wait(NULL);
	pause();
	abort();
}

THREAD(thread_join)
{
	pthread_join(first, NULL);
	abort();
}

THREAD(condition_call)
{
	await_answer();
	abort();
}

THREAD(other_futex)
{
	static int word;

	syscall(SYS_futex, &word, 0, 0, NULL);
	abort();
}

THREAD(idle_condition)
{
	pthread_mutex_lock(&guard);
	pthread_cond_wait(&never, &guard);
	abort();
}

THREAD(idle_poll_epoll)
{
	struct epoll_event event;

	epoll_wait(epoll_create1(0), &event, 1, -1);
	abort();
}

THREAD(idle_socket_acc)
{
	struct sockaddr address = { AF_UNIX };
	int server = socket(AF_UNIX, SOCK_STREAM, 0);

	if (!bind(server, &address, sizeof(sa_family_t)) && !listen(server, 1))
		accept(server, NULL, NULL);
	abort();
}

static pthread_t start(void *(*function)(void *), const char *name)
{
	pthread_t thread;

	/* It inherits the name. If it were named afterwards, its wait might have begun without. */
	pthread_setname_np(pthread_self(), name);
	pthread_create(&thread, NULL, function, NULL);
	pthread_setname_np(pthread_self(), "waits");
	return thread;
}

#define START(function) start(function, #function)

int main(void)
{
	pthread_mutex_lock(&held);
	pthread_rwlock_wrlock(&written);
	first = START(lock_mutex);
	START(lock_rwlock);
	START(socket_recv);
	START(socket_poll);
	START(pipe_poll);
	START(poll_both);
	START(sleep_plain);
	START(child_wait);
	START(thread_join);
	START(condition_call);
	START(other_futex);
	START(idle_condition);
	START(idle_poll_epoll);
	START(idle_socket_acc);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
