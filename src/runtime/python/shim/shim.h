/* The parts of the shim for CPython. Only the main interpreter is traced. */
#pragma once

#include "runtime/python/layouts.h"
#include "runtime/python/shim/api.h"

struct python_shim {
	struct python_version version;
	struct py_offsets offsets;
	void *interpreter;
	struct py_thread *(*current_thread)(void);
};

extern struct python_shim python;

static inline void *python_field(const void *object, size_t offset)
{
	return *(void *const *)((const char *)object + offset);
}

/* What follows an object's header. */
static inline void *python_body(struct py_object *object)
{
	return (char *)object + python.version.layout.object.length;
}

static inline struct py_object *python_type_of(struct py_object *object)
{
	return python_field(object, python.version.layout.object.type);
}

static inline struct py_type *python_as_type(struct py_object *type)
{
	return python_body(type);
}

static inline bool python_is_traced(struct py_thread *thread)
{
	return thread && python_field(thread, PY_THREAD_INTERPRETER) == python.interpreter;
}

/* Unlike python_is_traced(), this needs no session. */
static inline bool python_is_in_main_interpreter(struct py_thread *thread)
{
	return thread && python_field(thread, PY_THREAD_INTERPRETER) == PyInterpreterState_Main();
}

/* Drops the reference to a result. If that is NULL, clears the exception and returns false. */
bool python_discard_result(struct py_object *result);

/* A borrowed reference to an entry of sys.modules, or NULL. */
struct py_object *python_module(const char *name);

/* The audit hook calls python_on_set_hook() for sys.setprofile() and sys.settrace(). */
void python_add_audit_hook(void);
void python_remove_audit_hook(void);

/* pending.c: neither waits for a lock. Each returns false if it must be called again later. */

bool python_add_pending_call(int (*function)(void *context));
/* Sets the eval breaker, so that a running thread handles the pending calls. */
bool python_signal_pending_calls(void);

/* deferred.c: jobs run with the GIL, where the interpreter may be called freely. */

typedef void python_job(void);

extern bool python_has_jobs;

/* From any hook, with or without the GIL. A job that is already waiting runs once. */
void python_defer(python_job *job);
/* The same, and any thread will do. It takes the loader's locks. */
void python_defer_from_injection(python_job *job);
void python_run_jobs(void);

/* A thread's profile function or, up to 3.11, its trace function. */
static inline py_tracer **python_slot(struct py_thread *thread, bool is_profile)
{
	const struct python_tracing *offsets = &python.version.tracing;

	return (void *)((char *)thread +
			(is_profile ? offsets->profile_function : offsets->trace_function));
}

/* For the running thread, after it has written one of its slots. It needs no GIL. */
static inline void python_enable_tracing(struct py_thread *thread)
{
	const struct python_tracing *offsets = &python.version.tracing;
	u8 *flag = (u8 *)thread + offsets->use_tracing;

	*(offsets->tracing_is_in_cframe ? (u8 *)python_field(flag, 0) : flag) = 0xff;
}

bool python_slot_is_free(struct py_thread *thread, bool is_profile);

/* 3.9 runs slower while `tracing_possible` is above 0, and a thread's exit does not lower it. */
void python_recount_tracers(void);

/* allocators.c: these need the GIL. They look through tracemalloc, if it is on. */

struct python_wrapper {
	int domain;
	struct py_allocator inner, hooks;
	bool was_set, was_reached;
};

/* The wrapper's realloc or free must call this, for python_wrapper_is_on(). */
static inline void python_wrapper_reached(struct python_wrapper *wrapper)
{
	if (COUNTERS_UNLIKELY(!wrapper->was_reached))
		wrapper->was_reached = true;
}

struct py_allocator python_allocator(int domain);
/* Returns NULL if the allocator has any wrapper, even tracemalloc's. */
const char *python_allocator_name(void);
/* Whether the allocator has a wrapper whose removal would also drop one that is added now. */
bool python_allocator_is_foreign(void);

/* Hooks that are NULL are left as they are. */
void python_wrap(struct python_wrapper *wrapper, const struct py_allocator *hooks);
bool python_wrapper_is_on(struct python_wrapper *wrapper);
/* A wrapper that the program has wrapped in turn stays where it is. */
void python_unwrap(struct python_wrapper *wrapper);

/* In a job, these stop the world in a free-threaded build, if it exports the functions. */
void python_stop_other_threads(void);
void python_resume_other_threads(void);

/* frames.c: reads the interpreter's memory, and makes no object, so any hook may use it. */

/* Leaves `text` empty if the object is no str. */
void python_read_text(struct py_object *string, char *text, size_t size);

/* Skips the entry frames that the evaluation loop links into the chain. */
static inline void *python_real_frame(void *frame)
{
	const struct python_layout *layout = &python.version.layout;

	while (layout->entry_owner && frame &&
	       ((u8 *)frame)[layout->frame.owner] >= layout->entry_owner)
		frame = python_field(frame, layout->frame.previous);
	return frame;
}

static inline void *python_innermost_frame(struct py_thread *thread)
{
	const struct python_layout *layout = &python.version.layout;

	return python_real_frame(layout->thread.cframe
					 ? python_field(python_field(thread, layout->thread.cframe),
							layout->cframe.frame)
					 : python_field(thread, layout->thread.frame));
}

static inline void *python_caller(void *frame)
{
	return python_real_frame(python_field(frame, python.version.layout.frame.previous));
}

static inline struct py_object *python_code(void *frame)
{
	return (void *)((u64)python_field(frame, python.version.layout.frame.code) &
			~PYTHON_CODE_TAG_MASK);
}

u32 python_symbol(struct counters *counters, struct py_object *code);

/* Advances `*frame` past incomplete frames. Returns the offset of its current instruction. */
int python_skip_incomplete(void **frame);
bool python_is_at_start(void *frame);
u32 python_line(struct py_object *code, int position);

struct python_chain {
	struct counters_chain chain;
	struct counters *counters;
	void *frame;
};

struct python_chain python_chain(struct counters *counters, void *frame);

/* calls.c: the events, whether from sys.monitoring or from profile and trace functions. */

/* These return false for code that is not traced. */
bool python_on_entry(struct counters *counters, void *frame);
bool python_on_return(struct counters *counters, void *frame);
bool python_on_line(struct counters *counters, void *frame, u32 line);
bool python_on_call(struct counters *counters, void *frame, struct py_object *callable);
void python_on_call_return(struct counters *counters, void *frame);

/* methods.c */

struct python_interception {
	const char *name; /* NULL ends a list */
	int flags; /* of the calling convention */
	void *own, **real;
	struct py_method *method; /* set while the interception is installed */
};

/* For on_NAME() and real_NAME. */
#define PYTHON_INTERCEPTION(function, convention)                                                  \
	{                                                                                          \
		.name = #function, .flags = (convention), .own = on_##function,                    \
		.real = (void **)&real_##function                                                  \
	}

/* A function that this version lacks is skipped. */
void python_intercept(struct py_object *module, struct python_interception *list);
void python_end_interceptions(struct python_interception *list);
bool python_is_intercepted_by(struct py_object *function, const struct python_interception *list);

/* stray_returns.c */

void python_hook_profile_setters(void);
void python_unhook_profile_setters(void);
/* Drops the running thread's next C_RETURN for a tool, if it is from one of `setters`. */
void python_filter_next_return(struct py_object *monitoring, int id,
			       const struct python_interception *setters);
void python_end_return_filter(void);

/* tools.c: from 3.12. */

struct python_tool {
	bool monitors_calls;
	/* These are called each time that the shim gets a tool id, and before it frees one. */
	void (*start)(int id);
	void (*stop)(int id);
};

/* `monitoring` is the module. While the program has every id, that is counted as a loss. */
void python_acquire_tool_id(struct py_object *monitoring, const struct python_tool *tool);
void python_release_tool_id(void);
/* A callback is about to return DISABLE. */
void python_tool_has_disabled(void);

/* One pair of functions for each kind of hook. Removing a hook that is not on does nothing. */

void python_hook_monitoring(struct counters *counters);
void python_unhook_monitoring(void);
/* Call this after hooking from a pending call, which may have run as a function began. */
void python_report_missed_entry(void);

void python_hook_threads(struct counters *counters);
void python_unhook_threads(void);
/* Called when the program is about to set the running thread's profile or trace function. */
void python_on_set_hook(bool is_profile);
bool python_is_own_profile_function(py_tracer *function);
/* Passes an event to the shim's function in the running thread's slot, if that was just set. */
void python_forward_event(bool is_profile, struct py_object *frame, int what,
			  struct py_object *argument);

void python_hook_gc(struct counters *counters);
void python_unhook_gc(void);

void python_hook_imports(struct counters *counters);
void python_unhook_imports(void);
extern struct py_method python_import_method;

/* This one needs the GIL, and the next three do not. */
void python_hook_heap(void);
void python_hook_heap_later(void);
void python_unhook_heap(void);
void python_repair_heap(void);

void python_hook_objects(struct counters *counters);
void python_unhook_objects(void);

/* Between objects.c and classes.c, before 3.13. */

extern u64 python_allocations, python_classes_made;

/* Where the object's memory starts. */
u64 python_block_of(struct py_object *object);
void python_on_instance(struct py_object *object);
void python_rewrap_allocator(void);

void python_hook_classes(struct counters *counters);
void python_unhook_classes(void);
void python_patch_new_classes(void);
/* For classes that never reached PyType_Ready(). */
void python_forget_class(u64 block);
void python_forget_classes(void);
