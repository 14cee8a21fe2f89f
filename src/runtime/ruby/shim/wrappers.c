/*
 * Replaces the C function of a built-in method. A c_call hook would see those calls too, but would
 * slow all code permanently. The method itself, and so every backtrace, stays the same.
 */
#include "runtime/ruby/shim/shim.h"

#define DEFINITION_ARGUMENT_COUNT 24

static struct ruby_wrapper *known_wrappers;
static bool has_changes, needs_recompiling;

void ruby_add_wrapper(struct ruby_wrapper *wrapper, ruby_value owner)
{
	if (!wrapper->id) {
		wrapper->id = rb_intern(wrapper->method);
		wrapper->owner = owner;
		rb_gc_register_mark_object(owner);
		wrapper->next = known_wrappers;
		known_wrappers = wrapper;
	}
	wrapper->ractor = ruby_ractor_of(ruby_current_context());
	wrapper->is_on = has_changes = needs_recompiling = true;
}

void ruby_remove_wrappers(void)
{
	for (struct ruby_wrapper *wrapper = known_wrappers; wrapper; wrapper = wrapper->next) {
		has_changes |= wrapper->is_on;
		wrapper->is_on = false;
	}
}

bool ruby_wrapper_applies(const struct ruby_wrapper *wrapper)
{
	return wrapper->is_on && wrapper->ractor == ruby_ractor_of(ruby_current_context());
}

/* RubyGems and others keep the originals under other names, so they are looked for in the heap. */
static void update_method(ruby_value object)
{
	const struct ruby_method *method = ruby_method_entry(object);

	if (!method || ruby_definition_kind(method) != DEFINITION_C)
		return;

	void **slot = (void **)(method->definition + RUBY_DEFINITION_FUNCTION);

	for (struct ruby_wrapper *wrapper = known_wrappers; wrapper; wrapper = wrapper->next) {
		if (ruby_word(method->definition, RUBY_DEFINITION_NAME) != wrapper->id ||
		    (int)ruby_word(method->definition, DEFINITION_ARGUMENT_COUNT) !=
			    wrapper->arity ||
		    (method->owner != wrapper->owner &&
		     method->owner != ruby_class_of(wrapper->owner)))
			continue;
		if (!wrapper->original)
			wrapper->original = *slot;
		if (*slot == wrapper->original || *slot == wrapper->replacement)
			*slot = wrapper->is_on ? wrapper->replacement : wrapper->original;
	}
}

static ruby_value update_methods(ruby_value unused)
{
	ruby_each_object(update_method);
	return RUBY_FALSE;
}

bool ruby_update_wrappers(void)
{
	bool has_replaced = needs_recompiling;

	if (has_changes)
		ruby_call_unobserved(update_methods, RUBY_FALSE);
	has_changes = needs_recompiling = false;
	return has_replaced;
}
