#include "runtime/python/builtins/slots.h"

#include <glib.h>
#include <string.h>

const struct type_slot python_type_slots[] = {
	{ "", 65, TYPE_NEW, -1 },
	{ "", 60, TYPE_INIT, -1 },
	{ "", 82, TYPE_VECTORCALL, -1 },
	{ "__call__", 50, TYPE_CALL, -1 },
	{ "__iter__", 62, TYPE_ITER, -1 },
	{ "__next__", 63, TYPE_NEXT, -1 },
	{ "__repr__", 66, TYPE_REPR, -1 },
	{ "__str__", 70, TYPE_STR, -1 },
	{ "__hash__", 59, TYPE_HASH, -1 },
	/* One function does all six comparisons. This is Cython's name for it. */
	{ "__richcmp__", 67, TYPE_COMPARE, -1 },
	{ "__getitem__", 5, TYPE_AS_MAPPING, 1 },
	{ "__setitem__", 3, TYPE_AS_MAPPING, 2 },
	{ "__delitem__", 3, TYPE_AS_MAPPING, 2 },
	{ "__setitem__", 90, TYPE_AS_MAPPING, 2 }, /* its id from 3.15 */
	{ "__delitem__", 90, TYPE_AS_MAPPING, 2 },
	{ "__getitem__", 44, TYPE_AS_SEQUENCE, 3 },
	{ "__setitem__", 39, TYPE_AS_SEQUENCE, 5 },
	{ "__delitem__", 39, TYPE_AS_SEQUENCE, 5 },
	{ "__contains__", 41, TYPE_AS_SEQUENCE, 7 },
	{ "__add__", 7, TYPE_AS_NUMBER, 0 },
	{ "__sub__", 36, TYPE_AS_NUMBER, 1 },
	{ "__mul__", 29, TYPE_AS_NUMBER, 2 },
	{ "__mod__", 34, TYPE_AS_NUMBER, 3 },
	{ "__divmod__", 10, TYPE_AS_NUMBER, 4 },
	{ "__pow__", 33, TYPE_AS_NUMBER, 5 },
	{ "__neg__", 30, TYPE_AS_NUMBER, 6 },
	{ "__abs__", 6, TYPE_AS_NUMBER, 8 },
	{ "__invert__", 27, TYPE_AS_NUMBER, 10 },
	{ "__lshift__", 28, TYPE_AS_NUMBER, 11 },
	{ "__rshift__", 35, TYPE_AS_NUMBER, 12 },
	{ "__and__", 8, TYPE_AS_NUMBER, 13 },
	{ "__xor__", 38, TYPE_AS_NUMBER, 14 },
	{ "__or__", 31, TYPE_AS_NUMBER, 15 },
	{ "__iadd__", 14, TYPE_AS_NUMBER, 19 },
	{ "__isub__", 23, TYPE_AS_NUMBER, 20 },
	{ "__imul__", 18, TYPE_AS_NUMBER, 21 },
	{ "__iand__", 15, TYPE_AS_NUMBER, 26 },
	{ "__ior__", 19, TYPE_AS_NUMBER, 28 },
	{ "__floordiv__", 12, TYPE_AS_NUMBER, 29 },
	{ "__truediv__", 37, TYPE_AS_NUMBER, 30 },
	{ "__itruediv__", 24, TYPE_AS_NUMBER, 32 },
	{ "__matmul__", 75, TYPE_AS_NUMBER, 34 },
	{ 0 },
};

/*
 * The language's own types have no module. Their operators are a line's own work, like the ones
 * that the interpreter inlines, and their tp_call only passes a call on. `x in list` is named all
 * the same, since it hides a loop.
 */
bool python_slot_is_named(const struct type_slot *slot, const char *type, bool has_constructor)
{
	if (g_str_has_prefix(type, "_cython_") || g_str_equal(type, "object"))
		return false;
	if (strchr(type, '.') || !*slot->name || g_str_equal(slot->name, "__contains__"))
		return true;
	/* map and zip, but not generators or a list's iterator. */
	return slot->word == TYPE_NEXT && has_constructor;
}
