/*
 * Runs jobs in one of the program's own threads, at a point where the interpreter may be called.
 * The shim starts no thread: one would race tracemalloc.stop(), make fork() warn, and leave its
 * stack mapped.
 *
 * All jobs share one pending call. Up to 3.11 only the main thread runs those, and it may sleep
 * forever. So there a thread also gets a one-shot trace and profile function, in the slots that are
 * free. A thread can safely set only its own. It does so in pthread_self(), which is hooked in the
 * GOT: while a call is pending, the interpreter calls that whenever a thread takes the GIL or
 * handles the eval breaker, to see whether it is the main thread.
 */
#include "runtime/python/shim/shim.h"
#include "shim/linking/redirect.h"

/* More than the number of distinct job functions. */
#define JOB_SLOTS 16

bool python_has_jobs;

static python_job *jobs[JOB_SLOTS];
static bool is_pending, is_signalled, is_intercepting;
static bool is_breaker_forced;
static py_tracer on_first_trace, on_first_profile;

static py_tracer *one_shot(bool is_profile)
{
	return is_profile ? on_first_profile : on_first_trace;
}

bool python_slot_is_free(struct py_thread *thread, bool is_profile)
{
	py_tracer *holder = *python_slot(thread, is_profile);

	return !holder || holder == one_shot(is_profile);
}

static int *interpreter_field(size_t offset)
{
	return (int *)((char *)PyInterpreterState_Main() + offset);
}

void python_recount_tracers(void)
{
	if (!python.offsets.tracing_possible)
		return;

	int *recorded = interpreter_field(python.offsets.tracing_possible);
	int before = __atomic_load_n(recorded, __ATOMIC_SEQ_CST), count = 0;

	for (struct py_thread *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Main());
	     thread; thread = PyThreadState_Next(thread))
		count += !!*python_slot(thread, false);
	/* A thread that has set its one-shot meanwhile recounts when that fires. */
	__atomic_compare_exchange_n(recorded, &before, count, false, __ATOMIC_SEQ_CST,
				    __ATOMIC_SEQ_CST);
}

static bool swap_slot(struct py_thread *thread, bool is_profile, py_tracer *from, py_tracer *to)
{
	return __atomic_compare_exchange_n(python_slot(thread, is_profile), &from, to, false,
					   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static void set_one_shots(void)
{
	struct py_thread *thread = PyGILState_GetThisThreadState();

	if (!python_is_in_main_interpreter(thread))
		return;
	swap_slot(thread, true, NULL, on_first_profile);
	if (swap_slot(thread, false, NULL, on_first_trace) && python.offsets.tracing_possible)
		__atomic_fetch_add(interpreter_field(python.offsets.tracing_possible), 1,
				   __ATOMIC_SEQ_CST);
	if (python_slot_is_free(thread, true) || python_slot_is_free(thread, false))
		python_enable_tracing(thread);
}

static int on_first_event(bool is_profile, struct py_object *frame, int what,
			  struct py_object *argument)
{
	struct py_thread *thread = python.current_thread();

	swap_slot(thread, true, on_first_profile, NULL);
	swap_slot(thread, false, on_first_trace, NULL);
	python_recount_tracers();
	python_run_jobs();
	python_forward_event(is_profile, frame, what, argument);
	return 0;
}

static int on_first_trace(struct py_object *self, struct py_object *frame, int what,
			  struct py_object *argument)
{
	return on_first_event(false, frame, what, argument);
}

static int on_first_profile(struct py_object *self, struct py_object *frame, int what,
			    struct py_object *argument)
{
	return on_first_event(true, frame, what, argument);
}

static int on_pending_call(void *unused)
{
	__atomic_store_n(&is_pending, false, __ATOMIC_SEQ_CST);
	python_run_jobs();
	return 0;
}

/* Returns false if the queue of pending calls is full or locked, so that a retry is needed. */
static bool request(void)
{
	if (!Py_IsInitialized())
		return true;
	if (python.version.minor < 12)
		set_one_shots();
	if (!__atomic_exchange_n(&is_pending, true, __ATOMIC_SEQ_CST)) {
		is_signalled = false;
		if (!python_add_pending_call(on_pending_call)) {
			__atomic_store_n(&is_pending, false, __ATOMIC_SEQ_CST);
			return false;
		}
	}
	if (!is_signalled)
		is_signalled = python_signal_pending_calls();
	return is_signalled;
}

/*
 * The interpreter never clears an eval breaker that it did not set. While it is set, a 3.11 thread
 * that has a trace or profile function cannot get past the start of any function.
 */
static void release_breaker(void)
{
	/* This recomputes the eval breaker. The main thread then finds no signal pending. */
	if (__atomic_exchange_n(&is_breaker_forced, false, __ATOMIC_SEQ_CST) && Py_IsInitialized())
		_PyEval_SignalReceived(PyInterpreterState_Main());
}

/* CPython sets the eval breaker only for the main thread, and another may never drop the GIL. */
static void force_breaker(void)
{
	__atomic_store_n(interpreter_field(python.offsets.eval_breaker), 1, __ATOMIC_SEQ_CST);
	__atomic_store_n(&is_breaker_forced, true, __ATOMIC_SEQ_CST);
	if (!__atomic_load_n(&python_has_jobs, __ATOMIC_SEQ_CST))
		release_breaker();
}

static u64 on_pthread_self(const struct trampoline_call *call)
{
	if (python_has_jobs)
		request();
	release_breaker();
	return trampoline_forward(call);
}

/* Returns whether pthread_self() is now hooked. */
static bool intercept(bool is_wanted)
{
	static const struct redirection list[] = { { "pthread_self", on_pthread_self }, { 0 } };
	static struct redirection_set hooks = { list };
	bool is_hooked = false;

	if (is_wanted)
		is_hooked = redirect_begin(&hooks, Py_GetVersion()).hooked;
	else
		redirect_end(&hooks);
	is_intercepting = is_wanted;
	return is_hooked;
}

static void add_job(python_job *job)
{
	bool is_listed = false;

	for (size_t index = 0; index < JOB_SLOTS; index++)
		is_listed |= __atomic_load_n(&jobs[index], __ATOMIC_SEQ_CST) == job;
	for (size_t index = 0; !is_listed && index < JOB_SLOTS; index++) {
		python_job *none = NULL;

		is_listed = __atomic_compare_exchange_n(&jobs[index], &none, job, false,
							__ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	}
	__atomic_store_n(&python_has_jobs, true, __ATOMIC_SEQ_CST);
}

void python_defer(python_job *job)
{
	add_job(job);
	request();
}

void python_defer_from_injection(python_job *job)
{
	if (!Py_IsInitialized())
		return;

	bool needs_breaker = python.offsets.eval_breaker && intercept(true);

	add_job(job);
	if (!request() && !is_intercepting)
		intercept(true);
	if (needs_breaker)
		force_breaker();
}

void python_run_jobs(void)
{
	if (!Py_IsInitialized() || !__atomic_exchange_n(&python_has_jobs, false, __ATOMIC_SEQ_CST))
		return;
	for (size_t index = 0; index < JOB_SLOTS; index++) {
		python_job *job = __atomic_exchange_n(&jobs[index], NULL, __ATOMIC_SEQ_CST);

		if (job)
			job();
	}
	if (python_has_jobs)
		return;
	release_breaker();
	if (!is_intercepting)
		return;
	intercept(false);
	/* An injection may have come in between. */
	if (python_has_jobs)
		intercept(true);
}
