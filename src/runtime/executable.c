#include "runtime/executable.h"

#include "runtime/runtime.h"
#include "runtime/unread.h"

/* An interpreter's executable may be only a stub around a library that is named for it. */
static bool links_with_interpreter(const struct binary *binary)
{
	g_autoptr(GPtrArray) needed = binary_needed(binary);

	for (const struct runtime_type *const *type = runtime_types; *type; type++) {
		g_autofree char *prefix = g_strconcat("lib", (*type)->language->name, NULL);

		for (guint index = 0; index < needed->len; index++)
			if (g_str_has_prefix(needed->pdata[index], prefix))
				return true;
	}
	return false;
}

bool executable_runs_scripts(const struct binary *executable)
{
	g_autoptr(GError) refusal = NULL;
	g_autofree struct runtime *runtime = runtime_recognise(executable, &refusal);

	return runtime || refusal || links_with_interpreter(executable) ||
	       unread_runtime_in(executable);
}
