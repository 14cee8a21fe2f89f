/* Counts Python's calls and lines. A generator is entered each time that it is resumed. */
#include <stdio.h>
#include <string.h>

#include "runtime/python/shim/probes.h"
#include "runtime/python/shim/shim.h"

#define NAME_BYTES 256

#define FIRE(probe, counters, symbol, number)                                                      \
	probe(SYMBOL_TEXT(counters, symbol, file), SYMBOL_TEXT(counters, symbol, bare_name), number)

/* `root` is the key of the shadow stack if none of the frames is traced. */
static __attribute__((noinline)) void align(struct counters_thread *thread, void *frame, void *root,
					    u64 now_ns)
{
	struct python_chain chain = python_chain(thread->counters, frame);

	chain.chain.shadow_stack = (u64)root;
	counters_resync(thread, &chain.chain, now_ns);
}

static struct counters_thread *counting_thread(struct counters *counters, unsigned int kinds)
{
	return session_counts(counters, kinds) ? session_thread(counters, 0) : NULL;
}

static u32 current_line(void *frame)
{
	int position = python_skip_incomplete(&frame);

	return frame ? python_line(python_code(frame), position) : 0;
}

bool python_on_entry(struct counters *counters, void *frame)
{
	u32 symbol = python_symbol(counters, python_code(frame));

	if (!counters_symbol_at(counters, symbol)->chosen)
		return false;
	FIRE(TRANSECT_FUNCTION_ENTRY, counters, symbol, counters_symbol_at(counters, symbol)->line);

	struct counters_thread *thread = counting_thread(counters, TRACE_STACK_KINDS);
	void *caller = python_caller(frame);

	if (thread) {
		/* Every traced call has an event, so an idle thread has no traced callers. */
		if (COUNTERS_UNLIKELY(!caller || !counters_is_in(thread, (u64)caller)))
			align(thread, counters_is_idle(thread) ? NULL : caller, frame,
			      session_now(counters));
		counters_enter(thread, symbol, (u64)frame, true, session_now(counters));
	}
	return true;
}

bool python_on_return(struct counters *counters, void *frame)
{
	if (!frame)
		return true;

	struct counters_thread *thread = counting_thread(counters, TRACE_STACK_KINDS);

	if (thread && counters_top(thread) == (u64)frame && !TRANSECT_FUNCTION_RETURN_ENABLED()) {
		counters_pop(thread, session_now(counters));
		return true;
	}

	u32 symbol = python_symbol(counters, python_code(frame));

	if (!counters_symbol_at(counters, symbol)->chosen)
		return false;
	if (thread) {
		u64 now_ns = session_now(counters);

		align(thread, frame, frame, now_ns);
		counters_leave(thread, (u64)frame, now_ns);
	}
	FIRE(TRANSECT_FUNCTION_RETURN, counters, symbol, current_line(frame));
	return true;
}

bool python_on_line(struct counters *counters, void *frame, u32 line)
{
	u32 symbol = python_symbol(counters, python_code(frame));

	if (!counters_symbol_at(counters, symbol)->chosen)
		return false;
	FIRE(TRANSECT_LINE, counters, symbol, line);

	struct counters_thread *thread = counting_thread(counters, TRACE_LINES);

	if (thread) {
		u64 now_ns = session_now(counters);

		if (COUNTERS_UNLIKELY(counters_top(thread) != (u64)frame)) {
			align(thread, frame, frame, now_ns);
			counters_return_to(thread, (u64)frame, now_ns);
		}
		if (counters_top(thread))
			counters_line(thread, symbol, line, now_ns);
	}
	return true;
}

/* The type, or the base of it, whose tp_methods has this method; or NULL. */
static struct py_object *definer_of(const struct py_method *method, struct py_object *type)
{
	for (; type; type = python_as_type(type)->base)
		for (const struct py_method *own = python_as_type(type)->methods; own && own->name;
		     own++)
			if (own == method)
				return type;
	return NULL;
}

/* "len", "math.sqrt", "list.append". */
static __attribute__((noinline)) u32 describe_built_in(struct counters *counters,
						       struct py_object *callable,
						       const struct py_method *method)
{
	const struct py_method_descriptor *descriptor = python_body(callable);
	const struct py_built_in *function = python_body(callable);
	char module[NAME_BYTES] = "", name[2 * NAME_BYTES];
	struct py_object *owner = NULL;

	if (python_type_of(callable) == &PyMethodDescr_Type) {
		owner = descriptor->type;
	} else {
		struct py_object *self = function->self;

		if (self && python_as_type(python_type_of(self))->flags & PY_TYPE_IS_TYPE)
			owner = definer_of(method, self);
		if (self && !owner)
			owner = definer_of(method, python_type_of(self));
		python_read_text(function->module, module, sizeof(module));
	}

	const char *prefix = owner			       ? python_as_type(owner)->name
			     : strcmp(module, "builtins") != 0 ? module
							       : "";

	snprintf(name, sizeof(name), "%s%s%s", prefix, *prefix ? "." : "", method->name);
	return counters_symbol(counters, &(struct symbol_names){ SYMBOL_BUILT_IN, 0, name });
}

/* Returns NULL unless the callable is a C function or method. A class is neither. */
static const struct py_method *method_of(struct py_object *callable)
{
	struct py_object *type = python_type_of(callable);

	if (type == &PyMethodDescr_Type)
		return ((struct py_method_descriptor *)python_body(callable))->method;
	if (type == &PyCFunction_Type || type == &PyCMethod_Type)
		return ((struct py_built_in *)python_body(callable))->method;
	return NULL;
}

bool python_on_call(struct counters *counters, void *frame, struct py_object *callable)
{
	if (*counters->settings->patterns &&
	    !counters_symbol_at(counters, python_symbol(counters, python_code(frame)))->chosen)
		return false;

	const struct py_method *method = method_of(callable);
	struct counters_thread *thread =
		method && method != &python_import_method
			? counting_thread(counters, TRACE_CALLS | TRACE_FLOW)
			: NULL;

	if (!thread)
		return true;

	/* Some extensions allocate and free PyMethodDefs, so the address alone is no key. */
	u64 key = map_mix((u64)method ^ (u64)method->name << 20,
			  (u64)method->function + *method->name) |
		  1;
	u32 symbol = map_get(&thread->symbol_cache, key);

	if (COUNTERS_UNLIKELY(!symbol) && (symbol = describe_built_in(counters, callable, method)))
		map_put(&thread->symbol_cache, key, symbol);
	if (counters_symbol_at(counters, symbol)->skipped)
		return true;

	u64 now_ns = session_now(counters);

	if (COUNTERS_UNLIKELY(!counters_is_in(thread, (u64)frame)))
		align(thread, frame, frame, now_ns);
	counters_enter(thread, symbol, (u64)frame | TOKEN_FRAMELESS, true, now_ns);
	return true;
}

void python_on_call_return(struct counters *counters, void *frame)
{
	struct counters_thread *thread = counting_thread(counters, TRACE_CALLS | TRACE_FLOW);

	if (!thread)
		return;
	if (COUNTERS_UNLIKELY(!counters_is_in(thread, (u64)frame))) {
		if (!counters_symbol_at(counters, python_symbol(counters, python_code(frame)))
			     ->chosen)
			return;
		align(thread, frame, frame, session_now(counters));
	}
	if (counters_top(thread) == ((u64)frame | TOKEN_FRAMELESS))
		counters_pop(thread, session_now(counters));
}
