#include "runtime/runtime.h"

#include <string.h>

#include "elf/table_names/table_names.h"
#include "recording/recording.h"

#define DECLARE_TYPE(NAME, name) extern const struct runtime_type name##_type;
RUNTIMES(DECLARE_TYPE)

#define LIST_TYPE(NAME, name) &name##_type,
const struct runtime_type *const runtime_types[] = { RUNTIMES(LIST_TYPE) NULL };

const struct runtime_type *runtime_type_of(u64 id)
{
	for (const struct runtime_type *const *type = runtime_types; *type; type++)
		if ((*type)->id == id)
			return *type;
	return NULL;
}

const struct runtime_type *runtime_type_of_frame(const struct frame *frame)
{
	for (const struct runtime_type *const *type = runtime_types; *type; type++)
		if (language_equal((*type)->language, frame->language))
			return *type;
	return NULL;
}

char *runtime_list_titles(const char *conjunction)
{
	GString *list = g_string_new(runtime_types[0]->language->title);

	for (const struct runtime_type *const *type = runtime_types + 1; *type; type++) {
		if (type[1])
			g_string_append(list, ", ");
		else
			g_string_append_printf(list, " %s ", conjunction);
		g_string_append(list, (*type)->language->title);
	}
	return g_string_free(list, false);
}

bool runtime_owns_perf_symbol(const struct runtime_type *type, const char *name)
{
	for (const char *const *prefix = type->perf_map_prefixes; prefix && *prefix; prefix++)
		if (g_str_has_prefix(name, *prefix))
			return true;
	return false;
}

struct runtime *runtime_recognise(const struct binary *binary, GError **error)
{
	for (const struct runtime_type *const *type = runtime_types; *type; type++) {
		GError *refusal = NULL;
		struct runtime *runtime = (*type)->recognise(binary, &refusal);

		if (refusal)
			g_propagate_error(error, refusal);
		if (runtime || refusal)
			return runtime;
	}
	return NULL;
}

bool runtime_hides_threads(const char *value)
{
	return value && g_ascii_strtoll(value, NULL, 10) > 0;
}

struct runtime_process runtime_describe(const struct runtime *runtime, u64 bias,
					const struct loaded_binary *executable)
{
	struct runtime_process process = { .id = runtime->type->id,
					   .jit = { .usual_word = runtime->jit_usual_word,
						    .search_words = runtime->jit_search_words } };
	size_t loops = 0;
	GElf_Shdr text;

	runtime->type->describe_process(runtime, bias, executable, &process);
	if (binary_section(runtime->binary, ".text", &text))
		process.jit.interpreter = (struct span){ bias + text.sh_addr, text.sh_size };
	/* Whole functions come before their cold parts. */
	for (int parts = 0; parts < 2; parts++) {
		for (size_t index = 0; index < runtime->function_count && loops < JIT_CALLER_RANGES;
		     index++) {
			struct span code = runtime->functions[index].code;

			if (runtime->functions[index].role != ROLE_COLLECTOR &&
			    runtime->functions[index].is_other_part == parts)
				process.jit.loops[loops++] =
					(struct span){ bias + code.address, code.size };
		}
	}
	return process;
}

static void find_functions(struct runtime *runtime)
{
	if (!runtime->functions_found && runtime->type->find_functions)
		runtime->type->find_functions(runtime);
	runtime->functions_found = true;
}

const char *runtime_caveat(struct runtime *runtime)
{
	find_functions(runtime);
	return runtime->caveat;
}

enum runtime_role runtime_role(struct runtime *runtime, u64 function)
{
	find_functions(runtime);
	for (size_t index = 0; index < runtime->function_count; index++)
		if (runtime->functions[index].code.address == function)
			return runtime->functions[index].role;
	return ROLE_NONE;
}

struct table_names *runtime_read_builtins(const struct binary *binary, const char *path)
{
	struct table_names *names = NULL;

	for (const struct runtime_type *const *type = runtime_types; *type && !names; type++)
		if ((*type)->read_builtins)
			names = (*type)->read_builtins(binary, (*type)->library_path(path));
	if (!binary_is_intact(binary))
		g_clear_pointer(&names, table_names_free);
	return names;
}

const char *runtime_shown_path(enum runtime_id id, const char *path, const char *directory)
{
	if (!path)
		return NULL;

	const struct runtime_type *type = runtime_type_of(id);
	const char *in_library = type ? type->library_path(path) : NULL;

	if (in_library)
		return in_library;
	if (directory && g_str_has_prefix(path, directory))
		path += strlen(directory);
	return g_str_has_prefix(path, "./") ? path + 2 : path;
}
