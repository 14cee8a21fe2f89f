/* planted_bugs NAME: one bug of each kind that a sanitizer must find, or correct use of GLib. */
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <glib.h>

static volatile int counter;
static char *volatile block;
static GMutex locks[2];
static atomic_bool has_counted;

static void overflow(void)
{
	block = g_malloc(8);
	block[8 + counter] = 1;
}

static void overflow_in_child(void)
{
	if (fork() == 0) {
		overflow();
		_exit(0);
	}
	wait(NULL);
}

static void undefined(void)
{
	counter = INT_MAX;
	counter = counter + 1;
}

static void leak(void)
{
	/* A stale pointer on the stack may keep one alive. */
	for (int i = 0; i < 10; i++)
		block = (char *)g_list_alloc();
}

static void *count_under(void *lock)
{
	g_mutex_lock(lock);
	counter++;
	g_mutex_unlock(lock);
	atomic_store_explicit(&has_counted, true, memory_order_relaxed);
	return NULL;
}

/* TSan may miss accesses at the same instant. Relaxed order separates them, and hides no race. */
static void count_twice(GMutex *first, GMutex *second)
{
	GThread *thread = g_thread_new("counter", count_under, first);

	while (!atomic_load_explicit(&has_counted, memory_order_relaxed))
		g_thread_yield();
	count_under(second);
	g_thread_join(thread);
}

static void wrong_lock(void)
{
	count_twice(&locks[0], &locks[1]);
}

static void answer(void *item, void *answers)
{
	++*(int *)item;
	g_async_queue_push(answers, item);
}

static void correct(void)
{
	g_autoptr(GAsyncQueue) answers = g_async_queue_new();
	GThreadPool *pool = g_thread_pool_new(answer, answers, 4, false, NULL);

	for (int i = 0; i < 1000; i++)
		g_thread_pool_push(pool, g_memdup2(&i, sizeof(i)), NULL);
	for (int i = 0; i < 1000; i++)
		g_free(g_async_queue_pop(answers));
	g_thread_pool_free(pool, false, true);
	count_twice(&locks[0], &locks[0]);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = { { "overflow", overflow },	    { "overflow_in_child", overflow_in_child },
		      { "undefined", undefined },   { "leak", leak },
		      { "wrong_lock", wrong_lock }, { "correct", correct } };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		if (argc == 2 && strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
