/* Weak references to CRuby's API. Each is NULL where the process, or its version, lacks it. */
#pragma once

#include "runtime/ruby/structures.h"
#include "shim/trace/session.h"

typedef unsigned long ruby_value;

#define RUBY_FALSE 0
#define RUBY_TRUE 0x14
#define RUBY_IMMEDIATE_MASK 7
#define RUBY_SPECIAL_MAX 0xff

enum ruby_event_flag {
	RUBY_EVENT_LINE = 0x1,
	RUBY_EVENT_CLASS = 0x2,
	RUBY_EVENT_CALL = 0x8,
	RUBY_EVENT_RETURN = 0x10,
	RUBY_EVENT_C_CALL = 0x20,
	RUBY_EVENT_C_RETURN = 0x40,
	RUBY_EVENT_BLOCK_CALL = 0x100,
	RUBY_EVENT_BLOCK_RETURN = 0x200,
	RUBY_EVENT_THREAD_BEGIN = 0x400,
	RUBY_EVENT_THREAD_END = 0x800,
	RUBY_EVENT_SCRIPT_COMPILED = 0x2000,
	/* Internal events. Their hooks may not allocate, call Ruby, or take any event above. */
	RUBY_EVENT_NEW_OBJECT = 0x100000,
	RUBY_EVENT_FREE_OBJECT = 0x200000,
	RUBY_EVENT_GC_START = 0x400000,
	RUBY_EVENT_GC_END_MARK = 0x800000,
	RUBY_EVENT_GC_END_SWEEP = 0x1000000,
	RUBY_EVENT_GC_ENTER = 0x2000000,
	RUBY_EVENT_GC_EXIT = 0x4000000,
};

/* The start of rb_trace_arg_t. */
struct ruby_event {
	u32 flag;
	const struct ruby_execution_context *context;
	const struct ruby_frame *frame;
	ruby_value self;
	/* These three are filled in for a method in C. */
	ruby_value id, called_id, owner;
	ruby_value data;
};

struct ruby_data_type {
	const char *name;
	void *mark, *free, *size;
	void (*compact)(void *data);
	void *rest[4];
};

typedef void ruby_hook(ruby_value data, const struct ruby_event *event);

extern SHIM_WEAK const char ruby_version[], ruby_engine[];
extern SHIM_WEAK const int ruby_patchlevel, ruby_api_version[];
extern SHIM_WEAK ruby_value rb_mKernel, rb_cModule, rb_cObject, rb_cRactor, rb_cISeq, rb_cComplex,
	rb_cRubyVM, rb_argv0, rb_eException, rb_eSysStackError;
/* A function before 3.3. */
extern SHIM_WEAK bool rb_yjit_enabled_p;

SHIM_WEAK void rb_add_event_hook2(ruby_hook *hook, u32 events, ruby_value data, int flags);
SHIM_WEAK int rb_remove_event_hook(ruby_hook *hook);
SHIM_WEAK int rb_postponed_job_register_one(unsigned int flags, void (*job)(void *data),
					    void *data);
SHIM_WEAK int ruby_native_thread_p(void);
SHIM_WEAK void rb_set_end_proc(void (*function)(ruby_value data), ruby_value data);

SHIM_WEAK ruby_value rb_thread_current(void);
SHIM_WEAK size_t ruby_stack_length(ruby_value **end);
SHIM_WEAK ruby_value rb_protect(ruby_value (*function)(ruby_value), ruby_value argument,
				int *failure);
SHIM_WEAK ruby_value rb_ensure(ruby_value (*function)(ruby_value), ruby_value argument,
			       ruby_value (*at_end)(ruby_value), ruby_value end_argument);
SHIM_WEAK ruby_value rb_errinfo(void);
SHIM_WEAK void rb_set_errinfo(ruby_value error);
SHIM_WEAK void rb_raise(ruby_value class, const char *format, ...);

SHIM_WEAK ruby_value rb_tracepoint_new(ruby_value thread, u32 events,
				       void (*hook)(ruby_value point, void *data), void *data);
SHIM_WEAK ruby_value rb_tracepoint_enabled_p(ruby_value point);
SHIM_WEAK ruby_value rb_tracepoint_disable(ruby_value point);
SHIM_WEAK const struct ruby_event *rb_tracearg_from_tracepoint(ruby_value point);

SHIM_WEAK ruby_value rb_iseqw_new(u64 iseq);
SHIM_WEAK u64 rb_iseqw_to_iseq(ruby_value wrapper);
SHIM_WEAK u64 rb_method_iseq(ruby_value method);
SHIM_WEAK u64 rb_proc_get_iseq(ruby_value proc, int *is_proc);
SHIM_WEAK u64 *rb_iseq_original_iseq(u64 iseq);
SHIM_WEAK ruby_value rb_iseq_eval(u64 iseq);
SHIM_WEAK void rb_iseq_trace_set(u64 iseq, u32 events);

SHIM_WEAK ruby_value rb_block_proc(void);
SHIM_WEAK ruby_value rb_obj_is_proc(ruby_value object);
SHIM_WEAK ruby_value rb_sym2str(ruby_value symbol);
SHIM_WEAK ruby_value rb_obj_alloc(ruby_value class);
SHIM_WEAK ruby_value rb_obj_hide(ruby_value object);
SHIM_WEAK ruby_value rb_const_get(ruby_value module, ruby_value id);
SHIM_WEAK int rb_const_defined_at(ruby_value module, ruby_value id);
SHIM_WEAK ruby_value rb_block_call(ruby_value object, ruby_value id, int count,
				   const ruby_value *arguments,
				   ruby_value (*block)(ruby_value item, ruby_value data),
				   ruby_value data);
SHIM_WEAK ruby_value rb_str_new_cstr(const char *text);
SHIM_WEAK ruby_value rb_str_cat_cstr(ruby_value string, const char *text);
SHIM_WEAK ruby_value rb_ary_new(void);
SHIM_WEAK ruby_value rb_ary_push(ruby_value array, ruby_value item);
SHIM_WEAK ruby_value rb_ary_shift(ruby_value array);
SHIM_WEAK ruby_value rb_ident_hash_new(void);
SHIM_WEAK ruby_value rb_hash_lookup2(ruby_value hash, ruby_value key, ruby_value otherwise);
SHIM_WEAK void rb_hash_foreach(ruby_value hash,
			       int (*visit)(ruby_value key, ruby_value value, ruby_value data),
			       ruby_value data);
SHIM_WEAK ruby_value rb_hash_new(void);
SHIM_WEAK ruby_value rb_hash_aset(ruby_value hash, ruby_value key, ruby_value value);
SHIM_WEAK ruby_value rb_obj_method(ruby_value object, ruby_value name);
SHIM_WEAK ruby_value rb_funcallv_kw(ruby_value object, ruby_value id, int count,
				    const ruby_value *arguments, int has_keywords);
SHIM_WEAK ruby_value rb_intern(const char *name);
SHIM_WEAK ruby_value rb_id2str(ruby_value id);
SHIM_WEAK ruby_value rb_id2sym(ruby_value id);
SHIM_WEAK ruby_value rb_mod_name(ruby_value module);
SHIM_WEAK ruby_value rb_singleton_class(ruby_value object);
SHIM_WEAK int rb_method_boundp(ruby_value class, ruby_value id, int only_public);
SHIM_WEAK ruby_value rb_class_real(ruby_value class);
SHIM_WEAK ruby_value rb_class_attached_object(ruby_value class);
SHIM_WEAK ruby_value rb_attr_get(ruby_value object, ruby_value id);
SHIM_WEAK ruby_value rb_ary_entry(ruby_value array, long index);
SHIM_WEAK ruby_value rb_gv_get(const char *name);
SHIM_WEAK ruby_value rb_funcallv(ruby_value object, ruby_value id, int count,
				 const ruby_value *arguments);
SHIM_WEAK unsigned int rb_iseq_line_no(u64 iseq, size_t position);

SHIM_WEAK void rb_objspace_each_objects(int (*visit)(void *start, void *end, size_t stride,
						     void *data),
					void *data);
SHIM_WEAK ruby_value rb_gc_disable(void);
SHIM_WEAK ruby_value rb_gc_enable(void);
SHIM_WEAK void rb_gc_register_address(ruby_value *variable);
SHIM_WEAK size_t rb_gc_count(void);
SHIM_WEAK size_t rb_gc_stat(ruby_value key);
SHIM_WEAK ruby_value rb_gc_location(ruby_value object);
SHIM_WEAK void rb_gc_register_mark_object(ruby_value object);
SHIM_WEAK ruby_value rb_data_typed_object_wrap(ruby_value class, void *data,
					       const struct ruby_data_type *type);
