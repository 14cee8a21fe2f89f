/* Finds the bytes of Ruby's strings, symbols and class names. */
#include "runtime/ruby/walk/walk.h"

#define ARRAY_EMBEDDED (1 << 13)
#define ARRAY_EMBEDDED_DATA 16
#define ARRAY_POINTER 32

#define TYPE_MOVED 0x1e
/* nil, false and the like. */
#define SPECIAL_CONSTANT_MAX 0xff

#define SYMBOLS_TABLE 16
#define SYMBOLS_PER_ROW 512
#define ID_SCOPE_SHIFT 4
/* Instance and class variables have scope bits in their ID. Hidden variables have none. */
#define ID_SCOPE_MASK 0xe

#define VARIABLES_SEARCH_MAX 256
#define CLASS_EXTENSION 24
#define EXTENSION_VARIABLES 8
#define TABLE_ENTRIES_BOUND 40
#define TABLE_ENTRIES 48
#define CLASS_VARIABLES 32
#define FLAGS_SHAPE_SHIFT 32
#define NO_SHAPE 0xffffffffU

/* The first eight bytes of "__classpath__" and "__attached__", and their lengths. */
#define CLASSPATH_NAME 0x707373616c635f5fULL, 13
#define ATTACHED_NAME 0x6863617474615f5fULL, 12

struct table_entry {
	u64 hash;
	u64 key;
	u64 value;
};

struct shape {
	u64 edges;
	u64 name;
	u32 next_index;
	u32 capacity;
	u32 type;
	u32 parent;
};

WALK_INLINE struct span *span_at(struct walk *walk, u64 span)
{
	return &walk->code.spans[walk_opaque(span) & (CODE_SPANS - 1)];
}

int ruby_find_string(struct walk *walk, u64 address, u32 span)
{
	if (!walk)
		return 0;

	const struct ruby_string *string = (const void *)walk->text;
	struct span found = { 0 };

	if (walk_read(walk, walk->text, sizeof(*string), address) &&
	    (string->flags & RUBY_TYPE_MASK) == RUBY_TYPE_STRING) {
		found = (struct span){ string->pointer, string->length };
		if (!(string->flags & RUBY_STRING_ON_HEAP))
			found.address = address + ruby_layout(walk)->string_embedded;
		if (!(string->flags & RUBY_STRING_ON_HEAP) && ruby_layout(walk)->has_3_1_objects)
			found.size = string->flags >> RUBY_STRING_OLD_LENGTH_SHIFT &
				     RUBY_STRING_OLD_LENGTH_MASK;
		if (found.size > RUBY_STRING_MAX_BYTES)
			found.size = RUBY_STRING_MAX_BYTES;
	}
	*span_at(walk, span) = found;
	return 0;
}

/* 0 if it is no array. */
WALK_INLINE u64 array_entry(struct walk *walk, u64 array, u64 index)
{
	if (!walk_read(walk, walk->text, ARRAY_POINTER + sizeof(u64), array))
		return 0;

	u64 flags = walk_field(walk->text, 0);
	u64 data = flags & ARRAY_EMBEDDED ? array + ARRAY_EMBEDDED_DATA
					  : walk_field(walk->text, ARRAY_POINTER);

	if ((flags & RUBY_TYPE_MASK) != RUBY_TYPE_ARRAY)
		return 0;
	return walk_read_word(walk, data + index * sizeof(u64));
}

/* An iseq's pathobj is a string, or an array of the path as given and the real path. */
int ruby_find_path(struct walk *walk, u64 path_object)
{
	if (!walk)
		return 0;
	return ruby_find_string(walk, array_entry(walk, path_object, 0) ?: path_object, RUBY_PATH);
}

int ruby_find_real_path(struct walk *walk, u64 path_object)
{
	return walk ? ruby_find_string(walk, array_entry(walk, path_object, 1), RUBY_REAL_PATH) : 0;
}

int ruby_find_symbol(struct walk *walk, u64 id, u32 span)
{
	if (!walk)
		return 0;

	const struct ruby_process *process = ruby_process(walk);
	u64 serial = id > process->last_operator_id ? id >> ID_SCOPE_SHIFT : id;
	u64 table = walk_read_word(walk, process->symbols + SYMBOLS_TABLE);
	u64 row = array_entry(walk, table, serial / SYMBOLS_PER_ROW);

	/* A row of ruby_global_symbols.ids holds a string and a symbol for each ID. */
	return ruby_find_string(walk, array_entry(walk, row, serial % SYMBOLS_PER_ROW * 2), span);
}

/* Compares by name, since a hidden variable's ID varies by build. Clobbers the RUBY_OWNER span. */
WALK_INLINE bool is_named(struct walk *walk, u64 id)
{
	const struct span *name = &walk->code.spans[RUBY_OWNER];

	if (!id || id & ID_SCOPE_MASK)
		return false;
	ruby_find_symbol(walk, id, RUBY_OWNER);
	return name->size == ruby_state(walk)->search.length &&
	       walk_read_word(walk, name->address) == ruby_state(walk)->search.start;
}

WALK_INLINE int ruby_search_variable(struct walk *walk)
{
	struct ruby_search *search = &ruby_state(walk)->search;
	const struct table_entry *entry = (const void *)ruby_state(walk)->search.item;
	const struct shape *shape = (const void *)ruby_state(walk)->search.item;

	if (ruby_layout(walk)->class_storage == RUBY_CLASS_TABLE) {
		if (search->next >= search->end ||
		    !walk_read(walk, search->item, sizeof(*entry),
			       search->base + search->next++ * sizeof(*entry)))
			return WALK_STOP;
		if (is_named(walk, entry->key))
			search->value = entry->value;
	} else {
		if (search->next == NO_SHAPE ||
		    !walk_read(walk, search->item, sizeof(*shape),
			       search->base + search->next * sizeof(*shape)))
			return WALK_STOP;
		search->next = shape->parent;
		if (is_named(walk, shape->name))
			search->value = walk_read_word(walk, search->end + (shape->next_index - 1) *
										   sizeof(u64));
	}
	return search->value ? WALK_STOP : WALK_CONTINUE;
}
WALK_DEFINE_LOOP(ruby_search_variable)

/* A class's `field`, or before 3.3 the hidden variable whose name has this start and length. */
WALK_INLINE u64 class_property(struct walk *walk, u64 class, u64 field, u64 start, u64 length)
{
	const struct ruby_process *process = ruby_process(walk);
	struct ruby_search *search = &ruby_state(walk)->search;

	if (process->layout.class_storage == RUBY_CLASS_FIELDS)
		return walk_read_word(walk, class + field);
	*search = (struct ruby_search){ .start = start, .length = length };
	if (process->layout.class_storage == RUBY_CLASS_TABLE) {
		u64 table = walk_read_word(walk, walk_read_word(walk, class + CLASS_EXTENSION) +
							 EXTENSION_VARIABLES);

		search->base = walk_read_word(walk, table + TABLE_ENTRIES);
		search->end = walk_read_word(walk, table + TABLE_ENTRIES_BOUND);
	} else {
		search->base = walk_read_word(walk, walk_read_word(walk, process->vm) +
							    process->vm_shapes);
		search->next = walk_read_word(walk, class) >> FLAGS_SHAPE_SHIFT;
		search->end = walk_read_word(walk, class + CLASS_VARIABLES);
	}
	ruby_search_variable_loop(walk, VARIABLES_SEARCH_MAX);
	return search->value;
}

/* During compaction, a moved object is T_MOVED, or its page is unreadable. */
WALK_INLINE bool is_moving(u64 flags)
{
	return !flags || (flags & RUBY_TYPE_MASK) == TYPE_MOVED;
}

int ruby_find_owner(struct walk *walk, u64 owner)
{
	if (!walk)
		return 0;

	const struct ruby_layout *layout = ruby_layout(walk);
	u64 flags = walk_read_word(walk, owner);
	u64 path = 0;

	if (is_moving(flags))
		return false;
	if ((flags & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS && flags & layout->singleton_flag) {
		walk->code.values[RUBY_IS_SINGLETON] = true;
		owner = class_property(walk, owner, layout->class_attached, ATTACHED_NAME);
		flags = walk_read_word(walk, owner);
		if (owner > SPECIAL_CONSTANT_MAX && is_moving(flags))
			return false;
	}
	/* A plain object's singleton class has no name. */
	if ((flags & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS ||
	    (flags & RUBY_TYPE_MASK) == RUBY_TYPE_MODULE)
		path = class_property(walk, owner, layout->class_path, CLASSPATH_NAME);
	ruby_find_string(walk, path, RUBY_OWNER);
	return path <= SPECIAL_CONSTANT_MAX || walk->code.spans[RUBY_OWNER].size;
}
