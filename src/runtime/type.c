#include "runtime/type.h"

#include <string.h>

#include "elf/decode.h"

#define REFUSAL_EFFECT ", so its stacks are native only"

void script_code_free(struct script_code *code)
{
	if (!code)
		return;
	g_free(code->name);
	g_free(code->path);
	g_free(code->real_path);
	g_free(code);
}

struct runtime *runtime_refuse(GError **error, const char *name, const char *reason,
			       const char *supported)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
		    "%s %s" REFUSAL_EFFECT "\nSupported: %s.", name, reason, supported);
	return NULL;
}

size_t runtime_refusal_cause_length(const char *message)
{
	const char *effect = strstr(message, REFUSAL_EFFECT);

	return effect ? (size_t)(effect - message) : strlen(message);
}

void runtime_add_function(struct runtime *runtime, const struct symbol *function,
			  enum runtime_role role)
{
	g_autoptr(GArray) parts = decode_parts(runtime->binary, function);

	G_STATIC_ASSERT(RUNTIME_FUNCTIONS_MAX >= 2 * DECODE_PARTS_MAX);
	for (guint index = 0; index < parts->len; index++) {
		const struct symbol *part = &g_array_index(parts, struct symbol, index);

		g_assert(runtime->function_count < RUNTIME_FUNCTIONS_MAX);
		runtime->functions[runtime->function_count++] =
			(typeof(*runtime->functions)){ { part->address, part->size }, role, index };
	}
}

u64 runtime_variable(const struct runtime *runtime, const struct loaded_binary *executable,
		     const char *name, u64 in_library)
{
	struct symbol copy;

	if (executable->binary && executable->binary != runtime->binary &&
	    binary_find_symbol(executable->binary, SHT_DYNSYM, name, &copy))
		return executable->bias + copy.address;
	return in_library;
}

bool runtime_read(const struct runtime *runtime, u64 bias, const struct snapshot *memory, void *to,
		  size_t size, u64 address)
{
	return !size || snapshot_read(memory, to, size, address) ||
	       binary_read(runtime->binary, to, size, address - bias);
}

const char *runtime_path_below(const char *path, const char *const *roots)
{
	const char *below = NULL;

	for (; *roots; roots++) {
		const char *root = g_strrstr(path, *roots);
		const char *slash = root ? strchr(root + strlen(*roots), '/') : NULL;

		if (slash)
			below = slash + 1;
	}
	return below;
}

char *runtime_class_in(const char *name, const char *const *methods)
{
	const char *method = name + strlen(name);

	while (method > name && !strchr(".#", method[-1]))
		method--;
	return g_strv_contains(methods, method)
		       ? g_strndup(name, method > name ? method - name - 1 : 0)
		       : NULL;
}
