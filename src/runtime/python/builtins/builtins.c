#include "runtime/python/builtins/builtins.h"

#include <malloc.h>
#include <string.h>

#include "elf/sorted.h"
#include "runtime/python/builtins/c_api.h"
#include "runtime/python/builtins/cython.h"
#include "runtime/python/builtins/public_names.h"
#include "runtime/python/builtins/tables.h"

/* A function with more names than this is a generic one. */
#define ALIASES_MAX 16
/* Every pointer in the data is looked up among them. Linkers write about a dozen. */
#define SEGMENTS_MAX 32

struct module_file {
	bool has_tables;
	bool is_interpreter;
	const char *name; /* of the extension module, without its package; or NULL */
	const char *in_library; /* its path, or NULL */
};

static struct module_file identify(const struct binary *binary, const char *in_library)
{
	static const char *const entry_prefixes[] = { "PyInit_", "PyModExport_" };
	struct symbol_table symbols = binary_symbol_table(binary, SHT_DYNSYM);
	struct module_file file = { .in_library = in_library };
	GElf_Shdr section;

	file.has_tables = binary_section(binary, ".PyRuntime", &section);
	for (size_t index = 0; index < symbols.count; index++) {
		const char *symbol = symbol_table_name(&symbols, index);

		if (symbol[0] != 'P')
			continue;
		if (g_str_equal(symbol, "Py_GetVersion") &&
		    symbols.entries[index].st_shndx != SHN_UNDEF)
			return (struct module_file){ .has_tables = true, .is_interpreter = true };
		/* A library that is not a module itself may define types for one. */
		file.has_tables |= g_str_equal(symbol, "PyType_Ready");
		for (size_t which = 0; which < G_N_ELEMENTS(entry_prefixes); which++) {
			if (g_str_has_prefix(symbol, entry_prefixes[which])) {
				file.name = symbol + strlen(entry_prefixes[which]);
				file.has_tables = true;
			}
		}
	}
	return file;
}

/* A PyModuleDef often leaves out the module's package, which its file's folder gives. */
static char *package_prefix(const struct module_file *file, const char *module)
{
	const char *base = file->in_library ? strrchr(file->in_library, '/') : NULL;

	if (!base || g_strcmp0(module, file->name) != 0 ||
	    g_str_has_prefix(file->in_library, "lib-dynload/"))
		return g_strdup("");
	return g_strdelimit(g_strndup(file->in_library, base + 1 - file->in_library), "/", '.');
}

static char *full_name(const struct module_file *file, struct cython_module *cython,
		       const struct python_member *member)
{
	/* Before 1.25, most of numpy's functions are called through this one. */
	if (!member->name || g_str_equal(member->name, "implement_array_function"))
		return NULL;

	const char *name = cython_unfused(member->name);

	if (!member->owner) {
		char *traceback_name =
			file->name ? cython_traceback_name(cython, member->function, name) : NULL;

		/* Another kind of table could look like a PyMethodDef that has no doc string. */
		return traceback_name ?: member->has_doc ? g_strdup(name) : NULL;
	}

	g_autofree char *package =
		member->is_of_module ? package_prefix(file, member->owner) : g_strdup("");
	g_autofree char *defined =
		g_strconcat(package, member->owner, *name ? "." : "", name, NULL);

	return python_public_name(defined);
}

/*
 * Whether `member` is only a further name for `other`, which has the same function: `__enter__` and
 * `acquire_lock` for a lock's `acquire`.
 */
static bool is_alias(const struct python_member *member, const struct python_member *other)
{
	if (!member->name || !other->name || !other->owner || !*other->name)
		return false;
	if (!member->owner)
		return g_str_equal(cython_unfused(member->name), cython_unfused(other->name));
	if (!g_str_equal(member->owner, other->owner) || g_str_equal(member->name, other->name) ||
	    g_str_has_prefix(other->name, "__"))
		return false;
	if (g_str_has_prefix(member->name, "__"))
		return true;
	return member->is_method == other->is_method &&
	       (g_str_has_prefix(member->name, other->name) ||
		g_str_has_suffix(member->name, other->name));
}

static bool is_alias_among(const struct python_member *member, const struct python_member *members,
			   size_t count)
{
	for (size_t index = 0; index < count && count <= ALIASES_MAX; index++)
		if (is_alias(member, &members[index]))
			return true;
	return false;
}

static int compare_members(const void *one, const void *other)
{
	return SORTED_ORDER(((const struct python_member *)one)->function,
			    ((const struct python_member *)other)->function);
}

static GArray *list_entries(const struct module_file *file, struct cython_module *cython,
			    GArray *all_members)
{
	GArray *entries = table_entries_new();
	const struct python_member *members = (const void *)all_members->data;

	g_array_sort(all_members, compare_members);
	for (size_t first = 0, end = 0; first < all_members->len; first = end) {
		while (end < all_members->len && members[end].function == members[first].function)
			end++;
		for (size_t index = first; index < end; index++) {
			if (is_alias_among(&members[index], &members[first], end - first))
				continue;

			struct table_entry entry = { members[index].function,
						     full_name(file, cython, &members[index]) };

			g_array_append_val(entries, entry);
		}
	}
	return entries;
}

/* Each ufunc gets its function as it is created, so only a symbol can tell which that is. */
static void add_ufunc_call(GArray *entries, const struct binary *binary)
{
	struct symbol symbol;

	if (!binary_find_symbol(binary, SHT_SYMTAB, "ufunc_generic_fastcall", &symbol))
		return;

	struct table_entry entry = { symbol.address, g_strdup("numpy.ufunc") };

	g_array_append_val(entries, entry);
}

struct table_names *python_read_builtins(const struct binary *binary, const char *in_library)
{
	struct module_file file = identify(binary, in_library);

	if (!file.has_tables || elf64_getehdr(binary_elf(binary))->e_phnum > SEGMENTS_MAX)
		return NULL;

	struct data_words *data = data_words_load(binary);
	struct functions *functions = functions_load(binary);
	struct python_tables tables = python_tables_read(binary, data);
	struct cython_module cython = { binary, functions, file.name };
	g_autoptr(GArray) entries = list_entries(&file, &cython, tables.members);

	if (file.is_interpreter && entries->len)
		table_entries_add_exported(entries, binary, python_api_functions);
	if (g_strcmp0(file.name, "_multiarray_umath") == 0)
		add_ufunc_call(entries, binary);

	struct table_names *names = table_names_new(binary, functions, data, entries);

	python_tables_clear(&tables);
	data_words_free(data);
	/* Its temporary tables take over a megabyte, which malloc would keep. */
	if (file.is_interpreter)
		malloc_trim(0);
	return names;
}
