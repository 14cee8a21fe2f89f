#include "runtime/runtime.h"

#include "runtime/python/python.h"

static const struct runtime_type *const types[] = {
	&python_type,
};

struct runtime *runtime_recognise(const struct binary *binary, GError **error)
{
	for (size_t index = 0; index < G_N_ELEMENTS(types); index++) {
		GError *refusal = NULL;
		struct runtime *runtime = types[index]->recognise(binary, &refusal);

		if (refusal)
			g_propagate_error(error, refusal);
		if (runtime || refusal)
			return runtime;
	}
	return NULL;
}

bool runtime_is_loop(const struct runtime *runtime, u64 function)
{
	for (size_t index = 0; index < RUNTIME_LOOPS_MAX; index++)
		if (function && runtime->loops[index] == function)
			return true;
	return false;
}

void script_code_free(struct script_code *code)
{
	if (!code)
		return;
	g_free(code->name);
	g_free(code->path);
	g_free(code);
}
