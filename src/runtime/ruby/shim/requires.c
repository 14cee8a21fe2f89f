/*
 * Traces requires by wrapping Kernel's own methods, which every other wrapper ends up calling. Ruby
 * names a file only once it has loaded it. RubyGems tries each name, and fails, before it looks in
 * the gems.
 */
#include <string.h>

#include "runtime/ruby/shim/shim.h"

typedef ruby_value require_function(ruby_value self, ruby_value name);

struct require_call {
	require_function *original;
	ruby_value self, name, result;
	u32 generation;
};

static struct ruby_wrapper require_wrapper, relative_wrapper;

/* The feature just loaded: the last of $LOADED_FEATURES, without its folder from $LOAD_PATH. */
static const char *last_feature(char *path)
{
	ruby_value folders = rb_gv_get("$LOAD_PATH");
	char folder[RUBY_PATH_BYTES];
	size_t start = 0;

	ruby_read_text(rb_ary_entry(rb_gv_get("$LOADED_FEATURES"), -1), path, RUBY_PATH_BYTES);
	for (long index = 0; ruby_type_of(rb_ary_entry(folders, index)); index++) {
		ruby_read_text(rb_ary_entry(folders, index), folder, sizeof(folder));

		size_t length = strlen(folder);

		if (length > start && strncmp(path, folder, length) == 0 && path[length] == '/')
			start = length + 1;
	}

	char *ending = strrchr(path, '.');

	if (ending && strcmp(ending, ".rb") == 0)
		*ending = '\0';
	return path + start;
}

/* `call` is NULL at the start. */
static __attribute__((noinline)) void report(const struct require_call *call)
{
	struct counters *counters = session_counters(HOOK_SAFE);
	struct counters_thread *thread =
		counters ? session_thread(counters, ruby_current_context()->thread) : NULL;
	char path[RUBY_PATH_BYTES];

	if (!thread || !session_counts(counters, TRACE_IMPORTS) ||
	    (call && call->generation != session_state.generation))
		return;

	struct shm_event import = { session_now(counters), .tid = thread->tid,
				    .type = call ? EVENT_IMPORT_END : EVENT_IMPORT_BEGIN };

	if (call)
		import.value = call->result == RUBY_TRUE    ? IMPORT_LOADED
			       : call->result == RUBY_FALSE ? IMPORT_ALREADY_LOADED
							    : IMPORT_FAILED;
	if (call && call->result == RUBY_TRUE)
		import.id = counters_symbol(
			counters, &(struct symbol_names){ SYMBOL_MODULE, 0, last_feature(path) });
	counters_report(counters, &import);
}

static ruby_value call_original(ruby_value argument)
{
	struct require_call *call = (struct require_call *)argument;

	return call->result = call->original(call->self, call->name);
}

static ruby_value report_end(ruby_value call)
{
	report((const struct require_call *)call);
	return RUBY_FALSE;
}

static ruby_value trace_call(const struct ruby_wrapper *wrapper, ruby_value self, ruby_value name)
{
	struct require_call call = { wrapper->original, self, name, ruby_nil() };

	if (!ruby_wrapper_applies(wrapper))
		return call.original(self, name);
	report(NULL);
	call.generation = session_state.generation;
	return rb_ensure(call_original, (ruby_value)&call, report_end, (ruby_value)&call);
}

static ruby_value traced_require(ruby_value self, ruby_value name)
{
	return trace_call(&require_wrapper, self, name);
}

static ruby_value traced_relative(ruby_value self, ruby_value name)
{
	return trace_call(&relative_wrapper, self, name);
}

static struct ruby_wrapper require_wrapper = { "require", 1, traced_require };
static struct ruby_wrapper relative_wrapper = { "require_relative", 1, traced_relative };

void ruby_hook_requires(void)
{
	ruby_add_wrapper(&require_wrapper, rb_mKernel);
	ruby_add_wrapper(&relative_wrapper, rb_mKernel);
}
