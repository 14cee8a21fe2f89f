/* Recognises CRuby, and finds the moment at which to hook it. */
#include "runtime/ruby/shim/shim.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim/heap/heap.h"

#define HOOK_GETS_RAW_EVENT 5
/* RUBYOPT has no way to quote a path. */
#define OPTIONS_VARIABLE "RUBYOPT"
#define FIXNUM_ONE 3

/* Before glibc 2.34 it is in libdl, which CRuby links but other programs may not. */
#pragma weak dladdr

struct ruby_layout ruby_layout;

static char *own_option; /* while it is in the environment */
static ruby_value exit_watcher; /* 0 until hook_now() has run */
static bool has_seen_script, has_finalised;

void ruby_add_hook(ruby_hook *hook, u32 events)
{
	rb_add_event_hook2(hook, events, RUBY_FALSE, HOOK_GETS_RAW_EVENT);
}

ruby_value ruby_send(ruby_value object, const char *method)
{
	return rb_funcallv(object, rb_intern(method), 0, NULL);
}

ruby_value ruby_compile(ruby_value source)
{
	return rb_funcallv(rb_cISeq, rb_intern("compile"), 1, &source);
}

void ruby_enable_on(ruby_value point, ruby_value target)
{
	ruby_value options = rb_hash_new();

	rb_hash_aset(options, rb_id2sym(rb_intern("target")), target);
	rb_funcallv_kw(point, rb_intern("enable"), 1, &options, true);
}

static int visit_page(void *start, void *end, size_t stride, void *visit)
{
	for (ruby_value object = (ruby_value)start; object != (ruby_value)end; object += stride)
		if (ruby_word(object, 0))
			((void (*)(ruby_value))visit)(object);
	return 0;
}

void ruby_each_object(void (*visit)(ruby_value object))
{
	rb_objspace_each_objects(visit_page, visit);
}

static ruby_value count_ractors(ruby_value count)
{
	return *(ruby_value *)count = ruby_send(rb_cRactor, "count");
}

static bool has_ractor_methods(void)
{
	return rb_method_boundp(rb_singleton_class(rb_cRactor), rb_intern("count"), false);
}

bool ruby_has_ractors(void)
{
	ruby_value count = RUBY_FALSE;

	if (!has_ractor_methods())
		return false;
	ruby_call_unobserved(count_ractors, (ruby_value)&count);
	return count != FIXNUM_ONE;
}

void ruby_keep_watcher(const struct ruby_data_type *type, ruby_value *watcher)
{
	if (!*watcher) {
		*watcher = rb_data_typed_object_wrap(RUBY_FALSE, watcher, type);
		rb_gc_register_mark_object(*watcher);
	}
}

static bool recognise(char *name, size_t size, bool *known)
{
	if (!rb_add_event_hook2 || !ruby_version || !ruby_engine ||
	    strcmp(ruby_engine, "ruby") != 0)
		return false;

	const struct ruby_layout *layout = ruby_layout_find(ruby_version);

	snprintf(name, size, "Ruby %s", ruby_version);
	*known =
		layout && ruby_patchlevel != -1 && rb_postponed_job_register_one && rb_iseq_line_no;
	if (*known)
		ruby_layout = *layout;
	return true;
}

/* The shim sets RUBYOPT, not transect, so that -r reaches only a Ruby that has this file. */
static void await_start(void)
{
	const char *given = getenv(OPTIONS_VARIABLE);
	Dl_info own;

	if (!dladdr || !dladdr(await_start, &own))
		return;

	size_t size = strlen(own.dli_fname) + (given ? strlen(given) : 0) + sizeof("-r ");

	own_option = malloc(size);
	if (!own_option)
		return;
	snprintf(own_option, size, "-r%s%s%s", own.dli_fname, given ? " " : "", given ?: "");
	setenv(OPTIONS_VARIABLE, own_option, true);
}

static void on_finalised(void *unused)
{
	has_finalised = true;
}

static void hook_now(void)
{
	/* Ruby frees such an object after its last script code, and before its VM. */
	static const struct ruby_data_type type = { "transect", .free = on_finalised };

	ruby_keep_watcher(&type, &exit_watcher);
	ruby_find_context_offsets();
	session_hook();
	if (heap_wants_objects())
		ruby_hook_heap();
	else
		ruby_unhook_heap();
}

void Init_transect_shim(void)
{
	if (!own_option)
		return;

	const char *present = getenv(OPTIONS_VARIABLE), *given = strchr(own_option, ' ');

	if (present && strcmp(present, own_option) == 0 && given)
		setenv(OPTIONS_VARIABLE, given + 1, true);
	else if (present && strcmp(present, own_option) == 0)
		unsetenv(OPTIONS_VARIABLE);
	free(own_option);
	own_option = NULL;
	hook_now();
}

/* Complex is the last of the core classes that Ruby makes and exports. */
static bool has_started(void)
{
	return rb_cComplex;
}

bool ruby_is_running(void)
{
	const u64 *vm = (const u64 *)session_state.runtime_word; /* &ruby_current_vm_ptr */

	return has_started() && !has_finalised && (!vm || *vm);
}

static void on_first_script(ruby_value unused, const struct ruby_event *event)
{
	rb_remove_event_hook(on_first_script);
	has_seen_script = true;
	ruby_postpone(JOB_HOOK);
}

/*
 * Whether ruby_init() has yet to make its last module, or ruby_options() to load the built-in
 * methods that are written in Ruby. A program that embeds Ruby may never call the second.
 */
static bool is_incomplete(void)
{
	return !rb_const_defined_at(rb_cRubyVM, rb_intern("AbstractSyntaxTree")) ||
	       (&rb_argv0 && rb_argv0 && !has_ractor_methods());
}

static void hook_when_complete(void)
{
	if (!has_seen_script && is_incomplete())
		ruby_add_hook(on_first_script, RUBY_EVENT_SCRIPT_COMPILED);
	else
		hook_now();
}

/*
 * A shim thread could not get the GVL. A postponed job runs when the thread that registered it next
 * runs Ruby code, so transect calls this on each thread. It is async-signal-safe.
 */
static void request_hook(void)
{
	if (ruby_layout.frame_size && ruby_native_thread_p())
		ruby_postpone(JOB_HOOK);
}

static void on_thread(ruby_value unused, const struct ruby_event *event)
{
	struct counters *counters = session_counters(HOOK_SAFE);

	/* A killed thread has no thread_end event, and a new one may reuse its address. */
	if (counters) {
		counters_end_thread(counters, event->context->thread, session_now(counters));
		session_state.thread_epoch++;
	}
}

static void hook(struct counters *counters)
{
	bool has_ractors = ruby_has_ractors();

	ruby_prepare_names();
	if (has_ractors)
		counters->shm->losses[SHM_LOST_INTERPRETERS] = session_state.keep_memory = true;
	if (session_hooks(counters, TRACE_GC))
		ruby_hook_gc(counters);
	if (session_hooks(counters, TRACE_IMPORTS))
		ruby_hook_requires();
	if (session_hooks(counters, TRACE_OBJECTS) && has_ractors)
		counters_lose(counters, SHM_LOST_PARALLEL_OBJECTS, 1);
	else if (session_hooks(counters, TRACE_OBJECTS))
		ruby_hook_objects();
	if (session_hooks(counters, TRACE_STACK_KINDS))
		ruby_hook_calls(counters);
	ruby_add_hook(on_thread, RUBY_EVENT_THREAD_BEGIN | RUBY_EVENT_THREAD_END);
	if (ruby_update_wrappers())
		ruby_discard_jit_code();
	else
		ruby_restart_jit();
}

static void unhook(void)
{
	rb_remove_event_hook(on_thread);
	ruby_unhook_calls();
	ruby_unhook_objects();
	ruby_remove_wrappers();
	ruby_unhook_gc();
	/* This may run inside a hook, and Ruby frees no hook until that has returned. */
	ruby_postpone(JOB_CLEAN_UP);
}

static void clean_up(void)
{
	ruby_update_wrappers();
	/* What YJIT has compiled meanwhile exits to the interpreter where the hooks were. */
	if (ruby_release_selection())
		ruby_discard_jit_code();
	else
		ruby_restart_jit();
}

void ruby_run_jobs(u32 jobs)
{
	if (jobs & JOB_UNHOOK)
		session_unhook();
	if (jobs & JOB_CLEAN_UP)
		clean_up();
	if (jobs & JOB_HOOK)
		hook_when_complete();
	if (jobs & JOB_RESUME_ALLOCATIONS) {
		ruby_resume_allocations(&ruby_objects_hook);
		ruby_resume_allocations(&ruby_heap_hook);
	}
}

static void unhook_later(void)
{
	ruby_postpone(JOB_UNHOOK);
}

static void sample_heap(bool is_starting)
{
	if (heap_wants_objects())
		(is_starting ? await_start : request_hook)();
}

/* A Ruby that was never hooked has no hooks to remove, and its exit would go undetected. */
static void release_heap(void)
{
	if (exit_watcher)
		request_hook();
}

static const void *file_address(void)
{
	return (const void *)ruby_native_thread_p;
}

const struct shim_runtime shim_ruby = {
	.id = RUNTIME_RUBY,
	.recognise = recognise,
	.file_address = file_address,
	.has_started = has_started,
	.await_start = await_start,
	.hook_later = request_hook,
	.request_hook = request_hook,
	.hook = hook,
	.unhook = unhook,
	.unhook_later = unhook_later,
	.sample_heap = sample_heap,
	.release_heap = release_heap,
};
