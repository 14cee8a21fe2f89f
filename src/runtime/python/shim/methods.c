/* Replaces a C function in its PyMethodDef, which also affects the program's references to it. */
#include <string.h>

#include "runtime/python/shim/shim.h"

static void intercept(struct py_object *function, struct python_interception *interception)
{
	if (interception->method || python_type_of(function) != &PyCFunction_Type)
		return;

	struct py_method *method = (void *)((struct py_built_in *)python_body(function))->method;

	if (method->flags != interception->flags || strcmp(method->name, interception->name) != 0)
		return;
	interception->method = method;
	*interception->real = method->function;
	__atomic_store_n(&method->function, interception->own, __ATOMIC_RELEASE);
}

void python_intercept(struct py_object *module, struct python_interception *list)
{
	for (; module && list->name; list++) {
		struct py_object *function = PyObject_GetAttrString(module, list->name);

		if (function)
			intercept(function, list);
		python_discard_result(function);
	}
}

void python_end_interceptions(struct python_interception *list)
{
	for (; list->name; list++) {
		if (list->method && list->method->function == list->own) {
			list->method->function = *list->real;
			list->method = NULL;
		}
	}
}

bool python_is_intercepted_by(struct py_object *function, const struct python_interception *list)
{
	if (!function || python_type_of(function) != &PyCFunction_Type)
		return false;
	for (; list->name; list++)
		if (((struct py_built_in *)python_body(function))->method == list->method)
			return true;
	return false;
}
