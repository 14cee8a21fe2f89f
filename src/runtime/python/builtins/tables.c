#include "runtime/python/builtins/tables.h"

#include <string.h>

#include "runtime/python/builtins/slots.h"

/* Bounds the work on a crafted file, whose tables may all share one long array. */
#define STEPS_MAX (1U << 19)
#define MEMBERS_MAX (1U << 16)
#define OBJECT_MAX_BYTES (1U << 24)

enum {
	METHOD_NAME,
	METHOD_FUNCTION,
	METHOD_FLAGS,
	METHOD_DOC,
	METHOD_WORDS
};
enum {
	GETSET_NAME,
	GETSET_GET,
	GETSET_SET,
	GETSET_DOC,
	GETSET_CLOSURE,
	GETSET_WORDS
};
enum {
	SPEC_NAME,
	SPEC_SIZES,
	SPEC_FLAGS,
	SPEC_SLOTS,
	SPEC_WORDS
};
enum {
	SLOT_ID,
	SLOT_VALUE,
	SLOT_WORDS
};
/* From m_init, which follows the object's header. */
enum {
	MODULE_INIT,
	MODULE_INDEX,
	MODULE_COPY,
	MODULE_NAME,
	MODULE_DOC,
	MODULE_SIZE,
	MODULE_METHODS,
	MODULE_WORDS
};

/* PyMethodDef.ml_flags */
enum {
	CALL_VARARGS = 0x1,
	CALL_KEYWORDS = 0x2,
	CALL_NOARGS = 0x4,
	CALL_ONE = 0x8,
	CALL_BINDINGS = 0x70, /* METH_CLASS, METH_STATIC and METH_COEXIST */
	CALL_FAST = 0x80,
	CALL_METHOD = 0x200,
};

struct scan {
	const struct binary *binary;
	const struct data_words *data;
	struct python_tables *tables;
	GHashTable *owned; /* the PyMethodDefs of a module or type */
	u32 steps;
};

bool python_read_dotted_name(const struct binary *binary, u64 address,
			     char name[PYTHON_NAME_MAX_BYTES])
{
	size_t available;
	const u8 *bytes = address ? binary_bytes(binary, address, &available) : NULL;
	bool at_start = true;

	for (size_t index = 0; bytes && index < MIN(available, PYTHON_NAME_MAX_BYTES); index++) {
		char letter = name[index] = (char)bytes[index];

		if (!letter)
			return !at_start;
		if (!g_ascii_isalpha(letter) && letter != '_' &&
		    (at_start || (letter != '.' && !g_ascii_isdigit(letter))))
			return false;
		at_start = letter == '.';
	}
	return false;
}

static bool take_step(struct scan *scan)
{
	if (scan->steps == STEPS_MAX)
		return false;
	scan->steps++;
	return true;
}

static bool is_name(struct scan *scan, u64 address)
{
	if (!take_step(scan))
		return false;
	return python_read_dotted_name(scan->binary, address, (char[PYTHON_NAME_MAX_BYTES]){ 0 });
}

static const char *keep_name(const struct scan *scan, u64 address)
{
	char name[PYTHON_NAME_MAX_BYTES];

	return python_read_dotted_name(scan->binary, address, name)
		       ? g_string_chunk_insert_const(scan->tables->strings, name)
		       : NULL;
}

static bool is_function(const struct scan *scan, u64 word)
{
	return word == DATA_WORD_FOREIGN ||
	       (word && binary_file_offset(scan->binary, word, &(u64){ 0 }));
}

static bool is_function_or_null(const struct scan *scan, u64 word)
{
	return !word || is_function(scan, word);
}

/* An empty doc string may be in .bss, and so not in the file. */
static bool may_be_doc(u64 word)
{
	return word <= G_MAXUINT32 || word == DATA_WORD_FOREIGN;
}

/* The words of an array's next element; NULL at its end, which is a first word of 0. */
static const u64 *element_at(struct scan *scan, u64 array, size_t index, size_t words)
{
	const u64 *element = data_words_at(scan->data, array + index * words * sizeof(u64), words);

	if (!array || !element || !element[0])
		return NULL;
	return take_step(scan) ? element : NULL;
}

static void add(struct scan *scan, struct python_member member)
{
	if (member.function && member.function != DATA_WORD_FOREIGN &&
	    scan->tables->members->len < MEMBERS_MAX)
		g_array_append_val(scan->tables->members, member);
}

static bool is_method(struct scan *scan, const u64 *method)
{
	switch (method[METHOD_FLAGS] & ~(u64)CALL_BINDINGS) {
	case CALL_VARARGS:
	case CALL_VARARGS | CALL_KEYWORDS:
	case CALL_NOARGS:
	case CALL_ONE:
	case CALL_FAST:
	case CALL_FAST | CALL_KEYWORDS:
	case CALL_FAST | CALL_KEYWORDS | CALL_METHOD:
		return is_function(scan, method[METHOD_FUNCTION]) &&
		       may_be_doc(method[METHOD_DOC]) && is_name(scan, method[METHOD_NAME]);
	default:
		return false;
	}
}

static void add_method(struct scan *scan, const u64 *method, const char *owner, bool is_of_module)
{
	add(scan, (struct python_member){ .function = method[METHOD_FUNCTION],
					  .owner = owner,
					  .name = keep_name(scan, method[METHOD_NAME]),
					  .is_of_module = is_of_module,
					  .is_method = true,
					  .has_doc = method[METHOD_DOC] });
}

static void add_methods(struct scan *scan, u64 array, const char *owner, bool is_of_module)
{
	const u64 *method;

	for (size_t index = 0; (method = element_at(scan, array, index, METHOD_WORDS)); index++) {
		if (!is_method(scan, method))
			return;
		g_hash_table_add(scan->owned, (void *)method);
		add_method(scan, method, owner, is_of_module);
	}
}

static void add_getsets(struct scan *scan, u64 array, const char *type)
{
	const u64 *getset;

	for (size_t index = 0; (getset = element_at(scan, array, index, GETSET_WORDS)); index++) {
		const char *name = keep_name(scan, getset[GETSET_NAME]);

		if (!name || !is_function_or_null(scan, getset[GETSET_GET]) ||
		    !is_function_or_null(scan, getset[GETSET_SET]))
			return;
		add(scan, (struct python_member){ getset[GETSET_GET], type, name });
		add(scan, (struct python_member){ getset[GETSET_SET], type, name });
	}
}

static void add_slot(struct scan *scan, const struct type_slot *slot, u64 function,
		     const char *type, bool has_constructor)
{
	bool is_named = python_slot_is_named(slot, type, has_constructor);

	add(scan, (struct python_member){ function, type, is_named ? slot->name : NULL });
}

static bool is_type(struct scan *scan, const u64 *type)
{
	static const enum type_word functions[] = { TYPE_DEALLOC,	TYPE_REPR,     TYPE_HASH,
						    TYPE_CALL,		TYPE_STR,      TYPE_ITER,
						    TYPE_GET_ATTRIBUTE, TYPE_TRAVERSE, TYPE_NEXT,
						    TYPE_INIT,		TYPE_NEW,      TYPE_FREE };

	if (type[TYPE_BASIC_SIZE] > OBJECT_MAX_BYTES || type[TYPE_ITEM_SIZE] > PAGE_BYTES ||
	    type[TYPE_FLAGS] > G_MAXUINT32 || !may_be_doc(type[TYPE_DOC]) || type[TYPE_BASES] ||
	    type[TYPE_MRO])
		return false;
	for (size_t index = 0; index < G_N_ELEMENTS(functions); index++)
		if (!is_function_or_null(scan, type[functions[index]]))
			return false;
	/* A list of names could pass for a type. A small size, as an address, is in the headers. */
	return is_name(scan, type[TYPE_NAME]) &&
	       (type[TYPE_BASIC_SIZE] < PAGE_BYTES || !is_name(scan, type[TYPE_BASIC_SIZE]));
}

static void add_type(struct scan *scan, const u64 *type)
{
	const char *name = keep_name(scan, type[TYPE_NAME]);

	if (!name)
		return;
	add_methods(scan, type[TYPE_METHODS], name, false);
	add_getsets(scan, type[TYPE_GETSETS], name);
	for (const struct type_slot *slot = python_type_slots; slot->name; slot++) {
		const u64 *function = &type[slot->word];

		if (slot->index >= 0 && *function)
			function =
				data_words_at(scan->data, *function + slot->index * sizeof(u64), 1);
		if (function)
			add_slot(scan, slot, *function, name, type[TYPE_NEW]);
	}
}

static bool is_spec(struct scan *scan, const u64 *spec)
{
	const u64 *slot;
	size_t count = 0;

	/* A negative basicsize is relative to the base's. */
	if ((u32)((u32)spec[SPEC_SIZES] + OBJECT_MAX_BYTES) > 2 * OBJECT_MAX_BYTES ||
	    spec[SPEC_SIZES] >> 32 > PAGE_BYTES || spec[SPEC_FLAGS] > G_MAXUINT32 ||
	    !data_words_at(scan->data, spec[SPEC_SLOTS], SLOT_WORDS) ||
	    !is_name(scan, spec[SPEC_NAME]))
		return false;
	for (; (slot = element_at(scan, spec[SPEC_SLOTS], count, SLOT_WORDS)); count++)
		if (slot[SLOT_ID] > SLOT_ID_MAX)
			return false;
	return count;
}

static void add_spec(struct scan *scan, const u64 *spec)
{
	const char *name = keep_name(scan, spec[SPEC_NAME]);
	const u64 *given;

	for (size_t index = 0;
	     name && (given = element_at(scan, spec[SPEC_SLOTS], index, SLOT_WORDS)); index++) {
		if (given[SLOT_ID] == SLOT_ID_METHODS)
			add_methods(scan, given[SLOT_VALUE], name, false);
		if (given[SLOT_ID] == SLOT_ID_GETSETS)
			add_getsets(scan, given[SLOT_VALUE], name);
		for (const struct type_slot *slot = python_type_slots; slot->name; slot++)
			if (given[SLOT_ID] == (u64)slot->id)
				add_slot(scan, slot, given[SLOT_VALUE], name, false);
	}
}

static bool is_module(struct scan *scan, const u64 *module)
{
	const u64 *first = data_words_at(scan->data, module[MODULE_METHODS], METHOD_WORDS);

	return !module[MODULE_INIT] && !module[MODULE_INDEX] && !module[MODULE_COPY] &&
	       module[MODULE_SIZE] + 1 <= OBJECT_MAX_BYTES && may_be_doc(module[MODULE_DOC]) &&
	       first && is_method(scan, first) && is_name(scan, module[MODULE_NAME]);
}

/* `name` points to a word that follows a zero. There are `before` and `after` words around it. */
static void read_owner(struct scan *scan, const u64 *name, size_t before, size_t after)
{
	if (after >= TYPE_WORDS && is_type(scan, name)) {
		add_type(scan, name);
	} else if (before >= MODULE_NAME && after >= MODULE_WORDS - MODULE_NAME &&
		   is_module(scan, name - MODULE_NAME)) {
		const char *module = keep_name(scan, *name);

		if (module)
			add_methods(scan, name[MODULE_METHODS - MODULE_NAME], module, true);
	}
}

static void read_owners(struct scan *scan, const struct data_range *range)
{
	for (size_t index = 0; index + SPEC_WORDS <= range->count; index++) {
		const u64 *word = &range->words[index];

		if (!*word || *word > G_MAXUINT32)
			continue;
		/* Before tp_name is ob_size, and before m_name is m_copy. */
		if (index && !word[-1])
			read_owner(scan, word, index, range->count - index);
		if (is_spec(scan, word))
			add_spec(scan, word);
	}
}

static void read_other_methods(struct scan *scan, const struct data_range *range)
{
	for (size_t index = 0; index + METHOD_WORDS <= range->count; index++) {
		const u64 *method = &range->words[index];

		if (is_method(scan, method) && !g_hash_table_contains(scan->owned, method))
			add_method(scan, method, NULL, false);
	}
}

struct python_tables python_tables_read(const struct binary *binary, const struct data_words *data)
{
	g_autoptr(GHashTable) owned = g_hash_table_new(NULL, NULL);
	struct python_tables tables = {
		.members = g_array_new(false, false, sizeof(struct python_member)),
		.strings = g_string_chunk_new(PAGE_BYTES),
	};
	struct scan scan = { binary, data, &tables, owned };

	for (size_t index = 0; index < data->range_count; index++)
		read_owners(&scan, &data->ranges[index]);
	for (size_t index = 0; index < data->range_count; index++)
		read_other_methods(&scan, &data->ranges[index]);
	/* With some uses of a function unknown, its other names could be wrong. */
	if (scan.steps == STEPS_MAX || tables.members->len == MEMBERS_MAX)
		g_array_set_size(tables.members, 0);
	return tables;
}

void python_tables_clear(struct python_tables *tables)
{
	g_array_unref(tables->members);
	g_string_chunk_free(tables->strings);
}
