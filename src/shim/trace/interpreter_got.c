#include "shim/trace/interpreter_got.h"

#include <pthread.h>
#include <string.h>

#include "counters/clock.h"
#include "shim/base/tls.h"
#include "shim/linking/redirect.h"

/* About a millisecond. */
#define TICKS_PER_TICK (1ULL << 21)

static __thread struct {
	char text[COMM_BYTES];
	u32 generation;
} thread_name __attribute__((tls_model(SHIM_TLS_MODEL)));
static u32 generation;
static void (*on_tick)(void);

static u64 on_set_name(const struct trampoline_call *call)
{
	int failure = (int)trampoline_forward(call);

	if (!failure && call->arguments[0] == (u64)pthread_self()) {
		strncpy(thread_name.text, (const char *)call->arguments[1], COMM_BYTES - 1);
		thread_name.generation = generation;
	}
	return failure;
}

static u64 on_allocation(const struct trampoline_call *call)
{
	static u64 last_tick;
	u64 tick = counters_ticks() / TICKS_PER_TICK;

	if (tick != __atomic_load_n(&last_tick, __ATOMIC_RELAXED)) {
		__atomic_store_n(&last_tick, tick, __ATOMIC_RELAXED);
		on_tick();
	}
	return trampoline_forward(call);
}

static struct redirection_set name_hooks = { (const struct redirection[]){
	{ "pthread_setname_np", on_set_name }, { 0 } } };
/* An interpreter with its own allocator may hardly call malloc, but maps memory as it grows. */
static struct redirection_set tick_hooks = { (const struct redirection[]){
	{ "malloc", on_allocation },
	{ "calloc", on_allocation },
	{ "realloc", on_allocation },
	{ "mmap", on_allocation },
	{ "mmap64", on_allocation },
	{ 0 } } };

void interpreter_got_hook(const void *interpreter, void (*tick)(void))
{
	generation++;
	redirect_begin(&name_hooks, interpreter);
	if (tick) {
		on_tick = tick;
		redirect_begin(&tick_hooks, interpreter);
	}
}

void interpreter_got_unhook(void)
{
	redirect_end(&tick_hooks);
	redirect_end(&name_hooks);
}

const char *interpreter_got_thread_name(void)
{
	return generation && thread_name.generation == generation ? thread_name.text : NULL;
}
