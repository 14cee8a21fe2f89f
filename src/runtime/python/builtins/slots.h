/* The slots of a type object that hold functions for which scripts have a name. */
#pragma once

#include <stdbool.h>

/* Indexes of the words in a PyTypeObject, from tp_name. They are the same in every version. */
enum type_word {
	TYPE_NAME,
	TYPE_BASIC_SIZE,
	TYPE_ITEM_SIZE,
	TYPE_DEALLOC,
	TYPE_REPR = 8,
	TYPE_AS_NUMBER,
	TYPE_AS_SEQUENCE,
	TYPE_AS_MAPPING,
	TYPE_HASH,
	TYPE_CALL,
	TYPE_STR,
	TYPE_GET_ATTRIBUTE,
	TYPE_FLAGS = 18,
	TYPE_DOC,
	TYPE_TRAVERSE,
	TYPE_COMPARE = 22,
	TYPE_ITER = 24,
	TYPE_NEXT,
	TYPE_METHODS,
	TYPE_GETSETS = 28,
	TYPE_INIT = 34,
	TYPE_NEW = 36,
	TYPE_FREE,
	TYPE_BASES = 39,
	TYPE_MRO,
	TYPE_VECTORCALL = 47,
	TYPE_WORDS,
};

/* PyType_Slot.slot */
#define SLOT_ID_METHODS 64
#define SLOT_ID_GETSETS 73
#define SLOT_ID_MAX 255

struct type_slot {
	const char *name; /* "" for a constructor, which has the name of its type */
	int id; /* PyType_Slot.slot */
	enum type_word word;
	int index; /* in the struct that `word` points to; or -1 if that is the function */
};

/* Ends with a NULL name. */
extern const struct type_slot python_type_slots[];

/* Whether that slot of that type is a call to a script's author, and not just the language. */
bool python_slot_is_named(const struct type_slot *slot, const char *type, bool has_constructor);
