/* Names, lines and stacks, read straight from the interpreter's structures. */
#include <string.h>

#include "runtime/ruby/shim/shim.h"
#include "runtime/ruby/spelling.h"

#define BUILT_IN_PREFIX "<internal:"
/* ISEQ_NOT_LOADED_YET or ISEQ_USE_COMPILE_DATA: it has yet to be loaded, or is being compiled. */
#define ISEQ_NOT_READY (3 << 17)

static ruby_value attached_id;

void ruby_prepare_names(void)
{
	attached_id = rb_intern("__attached__");
}

void ruby_read_text(ruby_value value, char *text, size_t size)
{
	const struct ruby_string *string = (const void *)value;

	*text = '\0';
	if (ruby_type_of(value) != RUBY_TYPE_STRING)
		return;

	bool on_heap = string->flags & RUBY_STRING_ON_HEAP;
	size_t length = on_heap || !ruby_layout.has_3_1_objects
				? string->length
				: string->flags >> RUBY_STRING_OLD_LENGTH_SHIFT &
					  RUBY_STRING_OLD_LENGTH_MASK;

	length = length < size ? length : size - 1;
	memcpy(text,
	       (const char *)(on_heap ? string->pointer : value + ruby_layout.string_embedded),
	       length);
	text[length] = '\0';
}

void ruby_read_paths(u64 body, char *file, char *path)
{
	ruby_value paths = ruby_word(body, RUBY_BODY_PATH);
	bool has_both = ruby_type_of(paths) == RUBY_TYPE_ARRAY;

	ruby_read_text(has_both ? rb_ary_entry(paths, 0) : paths, file, RUBY_PATH_BYTES);
	ruby_read_text(has_both ? rb_ary_entry(paths, 1) : paths, path, RUBY_PATH_BYTES);
}

bool ruby_is_built_in(const char *file)
{
	return strncmp(file, BUILT_IN_PREFIX, strlen(BUILT_IN_PREFIX)) == 0 &&
	       file[strlen(BUILT_IN_PREFIX)] != '/';
}

bool ruby_is_iseq(ruby_value object)
{
	return ruby_type_of(object) &&
	       (ruby_word(object, 0) & (RUBY_IMEMO_MASK | ISEQ_NOT_READY)) == RUBY_IMEMO_ISEQ &&
	       ruby_word(object, RUBY_ISEQ_BODY) &&
	       ruby_word(ruby_word(object, RUBY_ISEQ_BODY), RUBY_BODY_BYTECODE);
}

bool ruby_read_owner(ruby_value owner, char *name)
{
	bool is_singleton = owner && ruby_type_of(owner) == RUBY_TYPE_CLASS &&
			    ruby_word(owner, 0) & ruby_layout.singleton_flag;

	if (is_singleton)
		owner = rb_class_attached_object ? rb_class_attached_object(owner)
						 : rb_attr_get(owner, attached_id);

	bool has_name =
		ruby_type_of(owner) == RUBY_TYPE_CLASS || ruby_type_of(owner) == RUBY_TYPE_MODULE;

	ruby_read_text(has_name ? rb_mod_name(owner) : RUBY_FALSE, name, RUBY_NAME_BYTES);
	return is_singleton;
}

/* Interns `names`, qualified with the name of the class or module `owner`. */
static u32 add_symbol(struct counters *counters, struct symbol_names names, ruby_value owner)
{
	char owner_name[RUBY_NAME_BYTES], name[2 * RUBY_NAME_BYTES + 1];
	bool is_singleton = ruby_read_owner(owner, owner_name);

	ruby_spell(&ruby_layout,
		   &(struct ruby_label){ names.name, names.bare_name, owner_name, is_singleton },
		   name, sizeof(name));
	if (strcmp(name, "Ractor.new") == 0)
		counters->shm->losses[SHM_LOST_INTERPRETERS] = 1;
	names.name = name;
	names.owner = owner_name;
	return counters_symbol(counters, &names);
}

u32 ruby_class_symbol(struct counters *counters, ruby_value class)
{
	char name[RUBY_NAME_BYTES];

	ruby_read_owner(rb_class_real(class), name);
	return counters_symbol(
		counters, &(struct symbol_names){ SYMBOL_CLASS, 0,
						  *name && *name != '#' ? name : "[anonymous]" });
}

u32 ruby_c_symbol(struct counters_thread *thread, ruby_value owner, ruby_value id)
{
	u64 key = map_mix(owner, id << 32) | 1;
	u32 symbol = map_get(&thread->symbol_cache, key);
	char label[RUBY_NAME_BYTES];

	if (COUNTERS_UNLIKELY(!symbol)) {
		ruby_read_text(rb_id2str(id), label, sizeof(label));
		symbol = add_symbol(
			thread->counters,
			(struct symbol_names){ SYMBOL_BUILT_IN, 0, label, .bare_name = label },
			owner);
		if (symbol)
			map_put(&thread->symbol_cache, key, symbol);
	}
	return symbol;
}

static const struct ruby_method *as_method(u64 object)
{
	/* Once a method has used $~ or $_, an svar replaces its entry, and points to it. */
	if (object && (ruby_word(object, 0) & RUBY_IMEMO_MASK) == RUBY_IMEMO_SVAR)
		object = ruby_word(object, sizeof(u64));
	return object && (ruby_word(object, 0) & RUBY_IMEMO_MASK) == RUBY_IMEMO_MENT
		       ? (const void *)object
		       : NULL;
}

/* The method that the frame is, or is a block of; or NULL. */
static const struct ruby_method *method_of(const struct ruby_frame *frame)
{
	const struct ruby_environment *environment =
		(const void *)(frame->environment - RUBY_ENVIRONMENT_BELOW);

	while (!(environment->flags & RUBY_ENVIRONMENT_LOCAL) &&
	       !(environment->flags & RUBY_FRAME_FLAG_BMETHOD &&
		 (u64)&environment->flags == frame->environment))
		environment = (const void *)((environment->outer & ~RUBY_ENVIRONMENT_TAG_MASK) -
					     RUBY_ENVIRONMENT_BELOW);
	return as_method(environment->method);
}

static ruby_value id_of(const struct ruby_method *method)
{
	return method ? ruby_word(method->definition, RUBY_DEFINITION_NAME) : 0;
}

ruby_value ruby_frame_method(const struct ruby_frame *frame)
{
	return id_of(method_of(frame));
}

static bool is_in_c(const struct ruby_frame *frame)
{
	return (ruby_frame_flags(frame) & RUBY_FRAME_KIND_MASK) == RUBY_FRAME_CFUNC;
}

static __attribute__((noinline)) u32 describe_iseq(struct counters *counters,
						   const struct ruby_frame *frame,
						   const struct ruby_method *method)
{
	u64 body = ruby_word(frame->iseq, RUBY_ISEQ_BODY);
	u32 line = ruby_word(body, RUBY_BODY_FIRST_LINE);
	bool is_defined = method && ruby_frame_flags(frame) & RUBY_FRAME_FLAG_BMETHOD;
	char label[RUBY_NAME_BYTES], base[RUBY_NAME_BYTES], file[RUBY_PATH_BYTES],
		path[RUBY_PATH_BYTES];

	ruby_read_text(is_defined ? rb_id2str(id_of(method)) : ruby_word(body, RUBY_BODY_LABEL),
		       label, sizeof(label));
	ruby_read_text(is_defined ? rb_id2str(id_of(method))
				  : ruby_word(body, RUBY_BODY_BASE_LABEL),
		       base, sizeof(base));
	ruby_read_paths(body, file, path);
	return add_symbol(counters,
			  (struct symbol_names){ SYMBOL_FUNCTION,
						 ruby_layout.has_3_1_objects ? line >> 1 : line,
						 label, file, path, .bare_name = base },
			  method ? method->owner : RUBY_FALSE);
}

u32 ruby_frame_symbol(struct counters_thread *thread, const struct ruby_frame *frame)
{
	const struct ruby_method *method = method_of(frame);

	if (is_in_c(frame))
		return method ? ruby_c_symbol(thread, method->owner, id_of(method)) : 0;

	/* An iseq's address can be reused within one rb_gc_count(), so the key has more. */
	u64 body = ruby_word(frame->iseq, RUBY_ISEQ_BODY);
	u64 key = map_mix(map_mix(body, (u64)method << 16 ^ ruby_word(body, RUBY_BODY_LABEL)),
			  ruby_word(body, RUBY_BODY_FIRST_LINE) << 40 ^
				  ruby_word(body, RUBY_BODY_PATH)) |
		  1;
	u32 symbol = map_get(&thread->symbol_cache, key);

	if (COUNTERS_UNLIKELY(!symbol) && (symbol = describe_iseq(thread->counters, frame, method)))
		map_put(&thread->symbol_cache, key, symbol);
	return symbol;
}

u64 ruby_frame_token(const struct ruby_frame *frame)
{
	return is_in_c(frame) ? ruby_token(frame, id_of(method_of(frame))) : ruby_iseq_token(frame);
}

u32 ruby_line(const struct ruby_frame *frame)
{
	if (is_in_c(frame))
		return 0;

	u64 body = ruby_word(frame->iseq, RUBY_ISEQ_BODY);
	u64 position = (frame->pc - ruby_word(body, RUBY_BODY_BYTECODE)) / sizeof(u64);

	/* YJIT sets the program counter only when something may look at it. */
	return position <= ruby_iseq_words(frame->iseq) ? rb_iseq_line_no(frame->iseq, position)
							: 0;
}

const struct ruby_frame *ruby_visible_frame(const struct ruby_execution_context *context,
					    const struct ruby_frame *frame, bool with_c)
{
	for (; frame && (u64)frame < context->stack + context->stack_words * sizeof(u64);
	     frame = ruby_caller(frame)) {
		u32 kind = ruby_frame_flags(frame) & RUBY_FRAME_KIND_MASK;

		if (kind == RUBY_FRAME_CFUNC
			    ? with_c
			    : frame->iseq && frame->pc && kind != RUBY_FRAME_IFUNC &&
				      kind != RUBY_FRAME_RESCUE && kind != RUBY_FRAME_DUMMY &&
				      ruby_word(ruby_word(frame->iseq, RUBY_ISEQ_BODY), 0) >> 32)
			return frame;
	}
	return NULL;
}

bool ruby_c_is_chosen(struct counters_thread *thread, const struct ruby_execution_context *context,
		      const struct ruby_frame *caller, u32 symbol)
{
	const struct counters *counters = thread->counters;

	if (!*counters->settings->patterns)
		return symbol;
	caller = ruby_visible_frame(context, caller, false);
	return caller && !counters_symbol_at(counters, symbol)->skipped &&
	       counters_symbol_at(counters, ruby_frame_symbol(thread, caller))->chosen;
}

static bool next_frame(struct counters_chain *base, bool places, struct counters_frame *result)
{
	struct ruby_chain *chain = (struct ruby_chain *)base;
	const struct ruby_frame *frame =
		ruby_visible_frame(chain->context, chain->frame, chain->with_c);
	struct counters *counters = chain->thread->counters;

	if (!frame)
		return false;

	u32 symbol = ruby_frame_symbol(chain->thread, frame);

	chain->frame = ruby_caller(frame);
	*result = (struct counters_frame){
		ruby_frame_token(frame),
		places ? counters_place(counters, symbol, ruby_line(frame)) : symbol,
		is_in_c(frame) ? ruby_c_is_chosen(chain->thread, chain->context, frame, symbol)
			       : counters_symbol_at(counters, symbol)->chosen
	};
	if (chain->without_built_ins && result->chosen)
		result->chosen = !ruby_is_built_in(
			counters_text(counters, counters_symbol_at(counters, symbol)->file));
	return true;
}

struct ruby_chain ruby_chain(struct counters_thread *thread,
			     const struct ruby_execution_context *context,
			     const struct ruby_frame *frame, bool with_c)
{
	return (struct ruby_chain){ { next_frame, (u64)context }, thread, context, frame, with_c };
}
