/*
 * Finds the instruction sequences that --only may choose: those in the heap, and then those that
 * are compiled later. Hooking too many costs only speed, since each event is filtered again.
 *
 * A pattern may name a method's class, which an instruction sequence does not have. For an existing
 * method, its method entry has it. For a `def` in a class body, it is `self` as that body starts.
 * For define_method, it is the receiver. Any other `def` is hooked if some class could make it
 * match.
 */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "runtime/ruby/shim/targets.h"

/* A search may run Ruby's compiler. */
#define SEARCH_STACK_BYTES (64UL << 10)

enum iseq_kind {
	ISEQ_TOP,
	ISEQ_METHOD,
	ISEQ_BLOCK,
	ISEQ_CLASS,
	ISEQ_RESCUE,
	ISEQ_ENSURE,
	ISEQ_EVAL,
	ISEQ_MAIN,
};

/* What is known of the class that a method belongs to. */
struct owner {
	const char *name; /* may be NULL */
	/* The separators ('#', '.') that are possible with that class, and with any other. */
	const char *separators, *other_separators;
};

static const struct owner no_owner = { NULL, "", "" }, any_owner = { NULL, "", "#." };
static const struct owner top_owner = { "Object", "#", "." }, singleton_owner = { NULL, "", "." };

static char patterns[SHIM_PATTERN_BYTES];
static bool wants_lines, matches_names, is_on;
static ruby_value candidates, defined; /* during one search */

#define FOR_EACH_PATTERN(pattern)                                                                  \
	for (const char *(pattern) = patterns; *(pattern); (pattern) += strlen(pattern) + 1)

static enum iseq_kind kind_of(u64 iseq)
{
	return (u32)ruby_word(ruby_word(iseq, RUBY_ISEQ_BODY), 0);
}

/* A block is hooked with its method, so "block in total" stands for "total". */
static const char *without_block(const char *pattern)
{
	const char *lead = strstr(pattern, "in ");

	return lead && (lead == pattern || lead[-1] == ' ') ? lead + strlen("in ") : pattern;
}

static const char *last_separator(const char *pattern)
{
	const char *last = NULL;

	for (const char *at = pattern; (at = strpbrk(at, "#.")); at++)
		last = at;
	return last;
}

/* A class's name starts with a capital. */
static bool may_name_class(const char *pattern)
{
	return !(*pattern >= 'a' && *pattern <= 'z') && *pattern != '_' &&
	       strncmp(pattern, "./", 2) != 0 && *pattern != '/';
}

static bool matches_with_some_class(const char *pattern, const char *method, const char *separators)
{
	const char *separator = last_separator(pattern), *star = strrchr(pattern, '*');

	if (!*separators || (*method == '<' && method[1] >= 'a') || !may_name_class(pattern))
		return false;
	if (separator)
		return strchr(separators, *separator) && fnmatch(separator + 1, method, 0) == 0;
	return star && fnmatch(star, method, 0) == 0;
}

static bool matches_with_owner(const char *pattern, const char *method, const struct owner *owner)
{
	char name[2UL * RUBY_NAME_BYTES + sizeof("block in #")];

	for (const char *separator = owner->separators; owner->name && *separator; separator++) {
		snprintf(name, sizeof(name), "block in %s%c%s", owner->name, *separator, method);
		if (counters_pattern_matches(pattern, name, NULL))
			return true;
	}
	return matches_with_some_class(pattern, method, owner->other_separators);
}

static bool is_word_character(char character)
{
	return character == '_' || (character >= '0' && character <= '9') ||
	       ((character | ' ') >= 'a' && (character | ' ') <= 'z');
}

/* Much faster than fnmatch(): whether each plain word of the pattern is in one of the texts. */
static bool has_words_of(const char *pattern, const char *const *texts)
{
	for (size_t length; *pattern && *pattern != '[' && *pattern != '\\';
	     pattern += length ?: 1) {
		const char *const *text = texts;

		for (length = 0; is_word_character(pattern[length]);)
			length++;
		while (length && *text && !memmem(*text, strlen(*text), pattern, length))
			text++;
		if (!*text)
			return false;
	}
	return true;
}

/* `method` is the name that define_method has given the iseq, or false. */
static __attribute__((noinline)) bool may_be_chosen(u64 iseq, ruby_value method,
						    const struct owner *owner)
{
	u64 body = ruby_word(iseq, RUBY_ISEQ_BODY);
	char label[RUBY_NAME_BYTES], base[RUBY_NAME_BYTES], file[RUBY_PATH_BYTES],
		path[RUBY_PATH_BYTES];
	bool is_wanted = false;

	ruby_read_text(method ?: ruby_word(body, RUBY_BODY_LABEL), label, sizeof(label));
	ruby_read_text(method ?: ruby_word(body, RUBY_BODY_BASE_LABEL), base, sizeof(base));
	ruby_read_paths(body, file, path);
	if (ruby_is_built_in(file))
		return false;

	const char *const texts[] = { label, *path ? path : file, "block in", owner->name, NULL };

	FOR_EACH_PATTERN(pattern)
	{
		const char *inner = without_block(pattern + 1);

		if (!*owner->other_separators && !has_words_of(inner, texts))
			continue;

		bool matches = counters_pattern_matches(pattern + 1, label, *path ? path : file);

		/* A block that is skipped by its own name may be chosen as a defined method. */
		if (*pattern == '-' && matches && kind_of(iseq) != ISEQ_BLOCK)
			return false;
		is_wanted |= *pattern == '+' &&
			     (matches || counters_pattern_matches(inner, base, NULL) ||
			      matches_with_owner(inner, base, owner));
	}
	return is_wanted;
}

static bool has_events(u64 iseq)
{
	return wants_lines || kind_of(iseq) == ISEQ_METHOD || kind_of(iseq) == ISEQ_BLOCK;
}

/* Returns whether it is, or is about to be, hooked. */
static bool consider(u64 iseq, ruby_value method, const struct owner *owner)
{
	if (targets_has(iseq))
		return true;
	if (!has_events(iseq) || !may_be_chosen(iseq, method, owner))
		return false;
	rb_ary_push(candidates, iseq);
	return true;
}

static void consider_method_entry(ruby_value object)
{
	const struct ruby_method *method = ruby_method_entry(object);

	if (!method)
		return;

	u32 kind = ruby_definition_kind(method);
	u64 code = ruby_word(method->definition, RUBY_DEFINITION_FUNCTION);
	char name[RUBY_NAME_BYTES];

	if (kind == DEFINITION_BLOCK && code)
		code = rb_proc_get_iseq(code, NULL);
	if ((kind != DEFINITION_ISEQ && kind != DEFINITION_BLOCK) || !ruby_is_iseq(code))
		return;

	struct owner owner = { name, ruby_read_owner(method->owner, name) ? "." : "#", "" };

	if (defined)
		rb_hash_aset(defined, code, RUBY_TRUE);
	consider(code,
		 kind == DEFINITION_BLOCK
			 ? rb_id2str(ruby_word(method->definition, RUBY_DEFINITION_NAME))
			 : RUBY_FALSE,
		 &owner);
}

static void consider_existing(ruby_value object)
{
	if (ruby_is_iseq(object))
		consider(object, RUBY_FALSE,
			 kind_of(object) == ISEQ_METHOD &&
					 !rb_hash_lookup2(defined, object, RUBY_FALSE)
				 ? &any_owner
				 : &no_owner);
}

static bool is_singleton_body(u64 iseq)
{
	char label[sizeof("singleton class")];

	ruby_read_text(ruby_word(ruby_word(iseq, RUBY_ISEQ_BODY), RUBY_BODY_LABEL), label,
		       sizeof(label));
	return kind_of(iseq) == ISEQ_CLASS && strcmp(label, "singleton class") == 0;
}

/* For a class body that is starting. From 3.4, its `class << self` has no event of its own. */
static void consider_members(u64 iseq, const struct owner *owner)
{
	ruby_value children = targets_children(iseq), child;

	for (long index = 0; (child = ruby_list_at(children, index)); index++)
		if (kind_of(child) == ISEQ_METHOD)
			consider(child, RUBY_FALSE, owner);
		else if (is_singleton_body(child))
			consider_members(child, owner);
}

/* `owner` is for the methods that this code defines itself. */
static void consider_children(u64 iseq, const struct owner *owner)
{
	ruby_value children = targets_children(iseq), child;

	for (long index = 0; (child = ruby_list_at(children, index)); index++) {
		enum iseq_kind kind = kind_of(child);
		/* A block of an eval is named after the method that calls eval. */
		const struct owner *own = kind == ISEQ_METHOD	       ? owner
					  : kind_of(iseq) == ISEQ_EVAL ? &any_owner
								       : &no_owner;

		if (consider(child, RUBY_FALSE, own))
			continue;
		if (kind != ISEQ_CLASS)
			consider_children(child, &any_owner);
		else if (kind_of(iseq) != ISEQ_CLASS && is_singleton_body(child))
			consider_children(child, &singleton_owner);
		else
			consider_children(child, &no_owner);
	}
}

/* `class` may be anonymous, or no class at all. */
static struct owner owner_from(ruby_value class, char *name)
{
	ruby_read_owner(class, name);
	return *name && *name != '#' ? (struct owner){ name, "#.", "" } : any_owner;
}

/* `class` is the receiver of class_eval, or false. */
static void search_script(u64 iseq, ruby_value class)
{
	char name[RUBY_NAME_BYTES];

	if (!ruby_is_iseq(iseq) || (!matches_names && !may_be_chosen(iseq, RUBY_FALSE, &no_owner)))
		return;

	bool is_eval = kind_of(iseq) == ISEQ_EVAL;
	struct owner owner = is_eval ? owner_from(class, name) : top_owner;

	if (!consider(iseq, RUBY_FALSE, is_eval ? &any_owner : &no_owner))
		consider_children(iseq, &owner);
}

static void search_compiled(const struct ruby_event *event)
{
	ruby_value caller = ruby_frame_method(event->frame);
	bool has_class = caller == rb_intern("class_eval") || caller == rb_intern("module_eval");

	search_script(ruby_type_of(event->data) == RUBY_TYPE_ARRAY ? rb_ary_entry(event->data, 1)
								   : event->data,
		      has_class ? event->self : RUBY_FALSE);
}

static void search_class(const struct ruby_event *event)
{
	char name[RUBY_NAME_BYTES];
	struct owner owner = owner_from(event->self, name);

	consider_members(event->frame->iseq, &owner);
}

/* What define_method was given, and what it returned. */
struct definition {
	ruby_value receiver, body, name;
};

static void search_definition(const struct definition *definition)
{
	/* Without a body, it took the block. */
	ruby_value body = definition->body ?: rb_block_proc();
	ruby_value wrapper = rb_funcallv(rb_cISeq, rb_intern("of"), 1, &body);
	char name[RUBY_NAME_BYTES];
	struct owner owner = owner_from(definition->receiver, name);

	if (ruby_type_of(wrapper))
		consider(rb_iseqw_to_iseq(wrapper),
			 rb_obj_is_proc(body) == RUBY_TRUE ? rb_sym2str(definition->name)
							   : RUBY_FALSE,
			 &owner);
}

static void search_heap(void)
{
	defined = targets_new_set();
	if (matches_names)
		ruby_each_object(consider_method_entry);
	ruby_each_object(consider_existing);
	defined = RUBY_FALSE;
}

/* Other Ractors are not traced. That loss is recorded once a hook has seen Ractor.new. */
static void watch_for_ractors(struct counters *counters)
{
	u64 iseq = rb_method_iseq(rb_obj_method(rb_cRactor, rb_id2sym(rb_intern("new"))));

	if (ruby_has_ractors())
		counters->shm->losses[SHM_LOST_INTERPRETERS] = 1;
	else if (iseq)
		rb_ary_push(candidates, iseq);
}

/* Returns whether it has hooked any. */
static bool hook_candidates(struct counters *counters, bool may_be_compiled)
{
	if (!ruby_list_at(candidates, 0))
		return false;
	if (!targets_has_any())
		watch_for_ractors(counters);
	if (targets_are_full())
		counters_lose(counters, SHM_LOST_LATE_CODE, 1);
	else if (!targets_add(candidates, may_be_compiled))
		counters_lose(counters, SHM_LOST_HOOK, 1);
	else
		return true;
	return false;
}

/* With none of these, the whole heap is searched. */
struct search {
	const struct ruby_event *event;
	const struct definition *definition;
	ruby_value script; /* an InstructionSequence */
	struct counters *counters;
};

static ruby_value run_search(ruby_value argument)
{
	const struct search *search = (const void *)argument;

	candidates = targets_new_list();
	if (search->definition)
		search_definition(search->definition);
	else if (search->script)
		search_script(rb_iseqw_to_iseq(search->script), RUBY_FALSE);
	else if (!search->event)
		search_heap();
	else if (search->event->flag == RUBY_EVENT_SCRIPT_COMPILED)
		search_compiled(search->event);
	else
		search_class(search->event);

	/* The block of a define_method may have run before, as another method. */
	bool is_new = search->event || search->script;

	if (!hook_candidates(search->counters, !is_new))
		return RUBY_FALSE;
	/* After a search of the heap, the caller recompiles. */
	if (search->definition)
		ruby_discard_jit_code();
	else if (is_new)
		ruby_restart_jit();
	return RUBY_FALSE;
}

static void search_unobserved(struct search search)
{
	search.counters = search.counters ?: session_counters(HOOK_SAFE);
	if (search.counters && (ruby_stack_room(ruby_current_context()) < SEARCH_STACK_BYTES ||
				!ruby_call_unobserved(run_search, (ruby_value)&search)))
		counters_lose(search.counters, SHM_LOST_HOOK, 1);
}

static void on_new_code(ruby_value unused, const struct ruby_event *event)
{
	search_unobserved((struct search){ .event = event });
}

/* No event reports the code that InstructionSequence#eval runs, or that define_method defines. */
static struct ruby_wrapper eval_wrapper, method_wrapper, singleton_wrapper, main_wrapper;

static ruby_value traced_eval(ruby_value self)
{
	if (ruby_wrapper_applies(&eval_wrapper))
		search_unobserved((struct search){ .script = self });
	return ((ruby_value(*)(ruby_value))eval_wrapper.original)(self);
}

static ruby_value trace_definition(const struct ruby_wrapper *wrapper, int count,
				   const ruby_value *arguments, ruby_value self)
{
	ruby_value (*original)(int, const ruby_value *, ruby_value) = wrapper->original;
	struct definition definition = { wrapper == &main_wrapper ? rb_cObject : self,
					 count > 1 ? arguments[1] : RUBY_FALSE,
					 original(count, arguments, self) };

	if (ruby_wrapper_applies(wrapper))
		search_unobserved((struct search){ .definition = &definition });
	return definition.name;
}

static ruby_value traced_method(int count, const ruby_value *arguments, ruby_value self)
{
	return trace_definition(&method_wrapper, count, arguments, self);
}

static ruby_value traced_singleton(int count, const ruby_value *arguments, ruby_value self)
{
	return trace_definition(&singleton_wrapper, count, arguments, self);
}

static ruby_value traced_main(int count, const ruby_value *arguments, ruby_value self)
{
	return trace_definition(&main_wrapper, count, arguments, self);
}

static struct ruby_wrapper eval_wrapper = { "eval", 0, traced_eval };
static struct ruby_wrapper method_wrapper = { "define_method", -1, traced_method };
static struct ruby_wrapper singleton_wrapper = { "define_singleton_method", -1, traced_singleton };
static struct ruby_wrapper main_wrapper = { "define_method", -1, traced_main };

static ruby_value wrap_definitions(ruby_value unused)
{
	ruby_value binding = rb_const_get(rb_cObject, rb_intern("TOPLEVEL_BINDING"));

	ruby_add_wrapper(&method_wrapper, rb_cModule);
	ruby_add_wrapper(&singleton_wrapper, rb_mKernel);
	ruby_add_wrapper(&main_wrapper, ruby_send(binding, "receiver"));
	return RUBY_FALSE;
}

bool ruby_is_targeted(const struct counters *counters)
{
	memcpy(patterns, counters->settings->patterns, sizeof(patterns));
	FOR_EACH_PATTERN(pattern)
	if (*pattern == '+')
		return !session_hooks(counters, TRACE_C_METHODS);
	return false;
}

/* Whether a pattern could match a method's name. "cart.rb" and "shop/" cannot. */
static bool may_match_name(const char *pattern)
{
	const char *slash = strchr(pattern, '/');

	if (slash && slash != pattern && !strchr("#.*", slash[-1]))
		return false;
	return !last_separator(pattern) || may_name_class(without_block(pattern));
}

void ruby_hook_selection(struct counters *counters, ruby_hook *hook, u32 events)
{
	wants_lines = events & RUBY_EVENT_LINE;
	matches_names = false;
	FOR_EACH_PATTERN(pattern)
	matches_names |= *pattern == '+' && may_match_name(pattern + 1);
	is_on = true;
	targets_begin(hook, events);
	/* The events of class bodies change no other code. */
	ruby_add_hook(on_new_code,
		      RUBY_EVENT_SCRIPT_COMPILED | (matches_names ? RUBY_EVENT_CLASS : 0));
	ruby_add_wrapper(&eval_wrapper, rb_cISeq);
	if (matches_names)
		ruby_call_unobserved(wrap_definitions, RUBY_FALSE);
	search_unobserved((struct search){ .counters = counters });
}

void ruby_unhook_selection(void)
{
	if (is_on)
		rb_remove_event_hook(on_new_code);
	is_on = false;
	targets_end();
}

bool ruby_release_selection(void)
{
	return targets_release();
}
