/* The parts of the shim for CRuby. Only the main Ractor is traced. */
#pragma once

#include "runtime/ruby/layouts.h"
#include "runtime/ruby/shim/api.h"

/* Hooks run on the program's stack, which in a fiber is a small one. */
#define RUBY_NAME_BYTES 256
#define RUBY_PATH_BYTES 1024

extern struct ruby_layout ruby_layout;

/* 301 for 3.1. */
static inline int ruby_series(void)
{
	return 100 * ruby_api_version[0] + ruby_api_version[1];
}

static inline ruby_value ruby_nil(void)
{
	return ruby_series() == 301 ? 8 : 4;
}

void ruby_add_hook(ruby_hook *hook, u32 events);
bool ruby_has_ractors(void);

/* These four are for use under ruby_call_unobserved(). */
ruby_value ruby_send(ruby_value object, const char *method);
ruby_value ruby_compile(ruby_value source);
void ruby_enable_on(ruby_value point, ruby_value target);
void ruby_each_object(void (*visit)(ruby_value object));

/* Creates, once, a permanent object whose callbacks run at each compaction and at VM exit. */
void ruby_keep_watcher(const struct ruby_data_type *type, ruby_value *watcher);

/* Ruby calls the function that is named after SHIM_FILE_NAME. */
SHIM_EXPORT void Init_transect_shim(void);

static inline u64 ruby_word(u64 address, size_t offset)
{
	return *(const u64 *)(address + offset);
}

/* 0 for nil, a number and the like. */
static inline u32 ruby_type_of(ruby_value value)
{
	return value & RUBY_IMMEDIATE_MASK || value <= RUBY_SPECIAL_MAX
		       ? 0
		       : ruby_word(value, 0) & RUBY_TYPE_MASK;
}

static inline ruby_value ruby_class_of(ruby_value object)
{
	return ruby_word(object, sizeof(u64));
}

/* NULL if the object is anything but the entry of a defined method. */
static inline const struct ruby_method *ruby_method_entry(ruby_value object)
{
	const struct ruby_method *method = (const void *)object;

	return ruby_type_of(object) && (method->flags & RUBY_IMEMO_MASK) == RUBY_IMEMO_MENT &&
			       method->definition
		       ? method
		       : NULL;
}

enum ruby_definition_kind {
	DEFINITION_ISEQ = 0,
	DEFINITION_C = 1,
	DEFINITION_BLOCK = 4,
};

static inline u32 ruby_definition_kind(const struct ruby_method *method)
{
	return ruby_word(method->definition, 0) & 0xf;
}

/* Returns false past the end of an array that holds only heap objects. */
static inline ruby_value ruby_list_at(ruby_value list, long index)
{
	ruby_value item = rb_ary_entry(list, index);

	return ruby_type_of(item) ? item : RUBY_FALSE;
}

static inline u32 ruby_iseq_words(u64 iseq)
{
	return *(const u32 *)(ruby_word(iseq, RUBY_ISEQ_BODY) + RUBY_BODY_WORDS);
}

/* Whether it is an instruction sequence that is ready to run. */
bool ruby_is_iseq(ruby_value object);

static inline u32 ruby_frame_flags(const struct ruby_frame *frame)
{
	return ruby_word(frame->environment, 0);
}

static inline const struct ruby_frame *ruby_caller(const struct ruby_frame *frame)
{
	return (const void *)((const char *)frame + ruby_layout.frame_size);
}

/* A frame's address is not enough: class bodies and the like come and go without an event. */
static inline u64 ruby_token(const struct ruby_frame *frame, u64 identity)
{
	return ((u64)frame ^ identity << 20) & ~TOKEN_FRAMELESS;
}

static inline u64 ruby_iseq_token(const struct ruby_frame *frame)
{
	return ruby_token(frame, ruby_word(frame->iseq, RUBY_ISEQ_BODY));
}

/* context.c */

/* The stack that an allocation may need, with a GC and the hooks; and that a call's hooks may. */
#define ALLOCATION_STACK_BYTES (32UL << 10)
#define CALL_STACK_BYTES (12UL << 10)

/* Offsets in rb_execution_context_t. 0 if not found. */
extern struct ruby_context_offsets {
	u16 machine_stack; /* its start, its end, and its size */
	u16 error;
} ruby_context_offsets;

void ruby_find_context_offsets(void);
const struct ruby_execution_context *ruby_current_context(void);
u64 ruby_ractor_of(const struct ruby_execution_context *context);

/* Whether any thread of this Ractor is in a global hook, which may be the program's. */
bool ruby_is_in_any_hook(void);

/* The bytes left on the machine stack. 0 on another stack, such as a signal handler's. */
static inline u64 ruby_stack_room(const struct ruby_execution_context *context)
{
	if (!ruby_context_offsets.machine_stack)
		return ~0ULL;

	const u64 *stack =
		(const void *)((const char *)context + ruby_context_offsets.machine_stack);
	u64 used = stack[0] - (u64)__builtin_frame_address(0);

	return used < stack[2] ? stack[2] - used : 0;
}

void ruby_overflow(const struct ruby_event *event);

/* For a hook of calls. Raises SystemStackError if the machine stack is about to overflow. */
static inline void ruby_check_stack(const struct ruby_event *event)
{
	if (COUNTERS_UNLIKELY(ruby_stack_room(event->context) - 1 < CALL_STACK_BYTES))
		ruby_overflow(event);
}

/*
 * Calls a function that calls Ruby, with no hooks, collections, interrupts or other threads
 * meanwhile. Returns false if it raised an exception.
 */
bool ruby_call_unobserved(ruby_value (*function)(ruby_value), ruby_value argument);
extern bool ruby_call_is_unobserved;

enum ruby_job {
	JOB_UNHOOK = 1 << 0,
	JOB_CLEAN_UP = 1 << 1,
	JOB_HOOK = 1 << 2,
	JOB_RESUME_ALLOCATIONS = 1 << 3,
};

/* Whether the VM has been made, and not yet freed. From any thread. */
bool ruby_is_running(void);

/* Makes this thread call ruby_run_jobs() when it next runs Ruby code. Async-signal-safe. */
void ruby_postpone(enum ruby_job job);
void ruby_run_jobs(u32 jobs);

/* jit.c */

/* Lets YJIT compile again whatever a change of hooks has made it drop. */
void ruby_restart_jit(void);

/* Drops and frees all of YJIT's code first. */
void ruby_discard_jit_code(void);

/* Keeps YJIT from dropping code. If it returns true, call ruby_resume_jit_invalidation() later. */
bool ruby_suspend_jit_invalidation(void);
void ruby_resume_jit_invalidation(void);

/* wrappers.c */

struct ruby_wrapper {
	const char *method;
	int arity;
	void *replacement; /* compiled code may go on calling it after the original is back */
	void *original; /* set before `replacement` is first called */

	/* Private. */
	bool is_on;
	ruby_value owner, id;
	u64 ractor;
	struct ruby_wrapper *next;
};

/* The method is one of `owner` or of its class. Both take effect at ruby_update_wrappers(). */
void ruby_add_wrapper(struct ruby_wrapper *wrapper, ruby_value owner);
void ruby_remove_wrappers(void);

/* Returns whether it has replaced a function, whose address compiled code may have. */
bool ruby_update_wrappers(void);

/* For the replacement: false if it should only call the original. */
bool ruby_wrapper_applies(const struct ruby_wrapper *wrapper);

/* allocation_hook.c */

struct ruby_allocation_hook {
	ruby_hook *on_new, *on_freed;
	void (*lose)(enum shm_loss loss);
	bool is_on, is_paused;
	size_t requested_at_gc;
};

void ruby_hook_allocations(struct ruby_allocation_hook *hook);
void ruby_unhook_allocations(struct ruby_allocation_hook *hook);
void ruby_pause_allocations(struct ruby_allocation_hook *hook);
void ruby_request_resume(struct ruby_allocation_hook *hook);
void ruby_resume_allocations(struct ruby_allocation_hook *hook);

/* `on_new` starts with this, and returns if it is false. */
static inline bool ruby_admit_new(struct ruby_allocation_hook *hook, const struct ruby_event *event)
{
	if (COUNTERS_UNLIKELY(ruby_stack_room(event->context) < ALLOCATION_STACK_BYTES)) {
		ruby_pause_allocations(hook);
		return false;
	}
	return !ruby_call_is_unobserved;
}

/* `on_freed` must call this. */
static inline void ruby_note_freed(struct ruby_allocation_hook *hook)
{
	if (COUNTERS_UNLIKELY(hook->is_paused))
		ruby_request_resume(hook);
}

extern struct ruby_allocation_hook ruby_objects_hook, ruby_heap_hook;

/* frames.c: makes no object, so any hook may use it. */

void ruby_prepare_names(void);

/* Leaves `text` empty if the value is no string. */
void ruby_read_text(ruby_value string, char *text, size_t size);

/* Each of RUBY_PATH_BYTES: the file as the program gave it, and in full if that is known. */
void ruby_read_paths(u64 body, char *file, char *path);

/* Returns whether it is a singleton class, whose name is then its object's, if that has one. */
bool ruby_read_owner(ruby_value owner, char *name);

/* Whether the file is one of those in which Ruby has written its own methods. */
bool ruby_is_built_in(const char *file);

/* The id of the frame's method, or 0. */
ruby_value ruby_frame_method(const struct ruby_frame *frame);

/* Returns the thread, with its caches emptied if a GC may have freed or moved their keys. */
static inline struct counters_thread *ruby_thread(struct counters *counters,
						  const struct ruby_event *event)
{
	struct counters_thread *thread = session_thread(counters, event->context->thread);

	if (thread && COUNTERS_UNLIKELY(thread->cache_epoch != rb_gc_count())) {
		map_remove_all(&thread->symbol_cache);
		map_remove_all(&thread->site_cache);
		thread->cache_epoch = rb_gc_count();
	}
	return thread;
}

/*
 * The first frame from this one outwards that is a call of its own, or NULL. A rescue clause is
 * part of its method. Without `with_c`, methods in C are skipped too.
 */
const struct ruby_frame *ruby_visible_frame(const struct ruby_execution_context *context,
					    const struct ruby_frame *frame, bool with_c);
u64 ruby_frame_token(const struct ruby_frame *frame);
u32 ruby_frame_symbol(struct counters_thread *thread, const struct ruby_frame *frame);
u32 ruby_c_symbol(struct counters_thread *thread, ruby_value owner, ruby_value id);
u32 ruby_class_symbol(struct counters *counters, ruby_value class);
u32 ruby_line(const struct ruby_frame *frame);

/* A C method is chosen if the Ruby code that calls it is, unless --skip matches it. */
bool ruby_c_is_chosen(struct counters_thread *thread, const struct ruby_execution_context *context,
		      const struct ruby_frame *caller, u32 symbol);

struct ruby_chain {
	struct counters_chain chain;
	struct counters_thread *thread;
	const struct ruby_execution_context *context;
	const struct ruby_frame *frame;
	bool with_c;
	bool without_built_ins; /* they count as not chosen */
};

struct ruby_chain ruby_chain(struct counters_thread *thread,
			     const struct ruby_execution_context *context,
			     const struct ruby_frame *frame, bool with_c);

/* The hooks for each kind of event. */

/* Whether --only is served by hooks on the chosen code alone. */
bool ruby_is_targeted(const struct counters *counters);
void ruby_hook_selection(struct counters *counters, ruby_hook *hook, u32 events);
void ruby_unhook_selection(void);
/* Call this afterwards, from a postponed job. Returns whether it has removed hooks. */
bool ruby_release_selection(void);

void ruby_hook_calls(struct counters *counters);
void ruby_unhook_calls(void);
void ruby_hook_requires(void);
void ruby_hook_gc(struct counters *counters);
void ruby_unhook_gc(void);
void ruby_hook_objects(void);
void ruby_unhook_objects(void);
void ruby_hook_heap(void);
void ruby_unhook_heap(void);
