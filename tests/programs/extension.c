/* An extension module whose functions leave the stack, or share their code, in each usual way. */
#include <Python.h>

#define SEPARATE __attribute__((noinline))
#define ROUNDS 8000000

#define DEFINE_WORKER(name)                                                                        \
	static SEPARATE PyObject *name(long rounds)                                                \
	{                                                                                          \
		for (volatile long left = rounds; left;)                                           \
			left--;                                                                    \
		Py_RETURN_NONE;                                                                    \
	}

#define DEFINE_JUMP(name, worker, extra)                                                           \
	static SEPARATE PyObject *name(PyObject *self, PyObject *unused)                           \
	{                                                                                          \
		return worker(ROUNDS + (extra) + !self);                                           \
	}

DEFINE_WORKER(work_for_one)
DEFINE_WORKER(work_for_two)
DEFINE_WORKER(work_for_strangers)
DEFINE_WORKER(work_for_unlisted)
DEFINE_WORKER(work_for_method)
DEFINE_WORKER(work_for_spec)
DEFINE_WORKER(work_for_sides)

DEFINE_JUMP(tail_call, work_for_one, 0)
DEFINE_JUMP(first, work_for_two, 1)
DEFINE_JUMP(second, work_for_two, 2)
DEFINE_JUMP(stranger, work_for_strangers, 3)
DEFINE_JUMP(other_stranger, work_for_strangers, 4)
DEFINE_JUMP(listed, work_for_unlisted, 5)
DEFINE_JUMP(unlisted, work_for_unlisted, 6)
DEFINE_JUMP(method, work_for_method, 7)
DEFINE_JUMP(spec_method, work_for_spec, 8)
DEFINE_JUMP(left, work_for_sides, 9)
DEFINE_JUMP(right, work_for_sides, 10)

static PyObject *get_self(PyObject *self, void *closure)
{
	for (volatile long rounds = ROUNDS; rounds;)
		rounds--;
	Py_INCREF(self);
	return self;
}

static int assign(PyObject *self, PyObject *key, PyObject *value)
{
	for (volatile long rounds = ROUNDS; rounds;)
		rounds--;
	return 0;
}

static SEPARATE __attribute__((cold)) void note_rare(void)
{
	__asm__ volatile("");
}

/* The compiler moves this loop to rare.cold. */
static SEPARATE PyObject *rare(PyObject *self, PyObject *unused)
{
	if (self) {
		note_rare();
		for (volatile long left = ROUNDS; left;)
			left--;
	}
	Py_RETURN_NONE;
}

/* Leaves for a function of the interpreter's that one of its own built-ins leaves for, too. */
static SEPARATE PyObject *doubled(PyObject *self, PyObject *list)
{
	return PySequence_Concat(list, list);
}

static PyMethodDef static_methods[] = {
	{ "method", method, METH_NOARGS },
	{ "other_stranger", other_stranger, METH_NOARGS },
	{ "left", left, METH_NOARGS },
	{ "right", right, METH_NOARGS },
	{ 0 },
};

static PyGetSetDef static_attributes[] = { { "near", get_self }, { "far", get_self }, { 0 } };
static PyMappingMethods static_mapping = { .mp_ass_subscript = assign };

static PyTypeObject static_type = {
	PyVarObject_HEAD_INIT(NULL, 0).tp_name = "extension.Static",
	.tp_basicsize = sizeof(PyObject),
	.tp_as_mapping = &static_mapping,
	.tp_methods = static_methods,
	.tp_getset = static_attributes,
	.tp_new = PyType_GenericNew,
};

static PyMethodDef heap_methods[] = { { "method", spec_method, METH_NOARGS }, { 0 } };
static PyType_Slot heap_slots[] = { { Py_tp_methods, heap_methods }, { 0 } };
static PyType_Spec heap_spec = { "extension.Heap", sizeof(PyObject), 0, 0, heap_slots };

static PyMethodDef functions[] = {
	{ "tail_call", tail_call, METH_NOARGS }, { "first", first, METH_NOARGS },
	{ "second", second, METH_NOARGS },	 { "stranger", stranger, METH_NOARGS },
	{ "listed", listed, METH_NOARGS },	 { "rare", rare, METH_NOARGS },
	{ "doubled", doubled, METH_O },		 { 0 },
};

static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "extension", NULL, -1, functions };

PyMODINIT_FUNC PyInit_extension(void);

PyMODINIT_FUNC PyInit_extension(void)
{
	static PyMethodDef made_at_run_time;
	PyObject *module = PyModule_Create(&definition);

	made_at_run_time = (PyMethodDef){ "unlisted", unlisted, METH_NOARGS };
	PyModule_AddType(module, &static_type);
	PyModule_AddObject(module, "Heap", PyType_FromSpec(&heap_spec));
	PyModule_AddObject(module, "unlisted", PyCFunction_New(&made_at_run_time, module));
	return module;
}
