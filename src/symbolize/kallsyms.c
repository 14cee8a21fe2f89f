#include "symbolize/kallsyms.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "elf/sorted.h"

/*
 * kallsyms gives no sizes, so a function is taken to reach the next symbol. Code that is loaded
 * later must not fall to the last function before it, so the ends of code are entered too.
 */
struct kernel_symbols {
	GArray *sorted;
	GStringChunk *names;
	GHashTable *modules; /* those whose end is known */
	u64 last_of_kernel;
};

static void add(struct kernel_symbols *symbols, u64 address, const char *name, const char *module)
{
	struct kernel_symbol symbol = { address, name, module };

	if (address)
		g_array_append_val(symbols->sorted, symbol);
}

/* "name size users dependencies state address" */
static void add_module_line(struct kernel_symbols *symbols, char *line)
{
	const char *address = strstr(line, " 0x");
	char *size = strchr(line, ' ');

	if (!address || !strtoull(address, NULL, 16))
		return;
	add(symbols, strtoull(address, NULL, 16) + strtoull(size, NULL, 10), NULL, NULL);
	*size = '\0';
	g_hash_table_add(symbols->modules, g_string_chunk_insert(symbols->names, line));
}

/* "address type name\t[module]" */
static void add_symbol_line(struct kernel_symbols *symbols, char *line)
{
	u64 address = strtoull(line, &line, 16);

	if (strnlen(line, 4) < 4)
		return;

	bool is_code = strchr("tTwW", line[1]);
	char *name = line + 3;
	char *bracket = strchr(name, '[');
	const char *module = "kernel";

	name[strcspn(name, "\t\n")] = '\0';
	if (bracket) {
		bracket[strcspn(bracket, "]")] = '\0';
		module = g_hash_table_lookup(symbols->modules, bracket + 1);
	}
	/* Padding before each function, which never runs. */
	if (g_str_has_prefix(name, "__pfx_") || (!is_code && !bracket))
		return;
	if (!bracket)
		symbols->last_of_kernel = MAX(symbols->last_of_kernel, address);
	if (!is_code || !module || g_str_equal(name, "_etext") || g_str_equal(name, "_einittext"))
		add(symbols, address, NULL, NULL);
	else
		add(symbols, address, g_string_chunk_insert(symbols->names, name), module);
}

static void read_lines(struct kernel_symbols *symbols, const char *path,
		       void (*add_line)(struct kernel_symbols *, char *))
{
	FILE *file = fopen(path, "re");
	char *line = NULL;
	size_t capacity = 0;

	if (!file)
		return;
	while (getline(&line, &capacity, file) > 0)
		add_line(symbols, line);
	free(line);
	fclose(file);
}

/* The last of those at one address is the one found: a name, with the fewest underscores. */
static int compare_symbols(const void *one_pointer, const void *other_pointer)
{
	const struct kernel_symbol *one = one_pointer, *other = other_pointer;

	if (one->address != other->address)
		return one->address < other->address ? -1 : 1;
	if (!one->name || !other->name)
		return !other->name - !one->name;
	return (int)strspn(other->name, "_") - (int)strspn(one->name, "_");
}

struct kernel_symbols *kernel_symbols_load(const char *kallsyms_path, const char *modules_path)
{
	struct kernel_symbols *symbols = g_new0(struct kernel_symbols, 1);

	symbols->sorted = g_array_new(false, false, sizeof(struct kernel_symbol));
	symbols->names = g_string_chunk_new(1 << 20);
	symbols->modules = g_hash_table_new(g_str_hash, g_str_equal);
	read_lines(symbols, modules_path, add_module_line);
	read_lines(symbols, kallsyms_path, add_symbol_line);
	/* The kernel's .exit.text follows _einittext, and no symbol marks its end. */
	if (symbols->last_of_kernel)
		add(symbols, symbols->last_of_kernel + 1, NULL, NULL);
	g_array_sort(symbols->sorted, compare_symbols);
	return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	g_array_unref(symbols->sorted);
	g_string_chunk_free(symbols->names);
	g_hash_table_unref(symbols->modules);
	g_free(symbols);
}

bool kernel_symbols_are_empty(const struct kernel_symbols *symbols)
{
	return !symbols->sorted->len;
}

static u64 start_of(const void *symbols, size_t index)
{
	return ((const struct kernel_symbol *)symbols)[index].address;
}

const struct kernel_symbol *kernel_symbols_find(const struct kernel_symbols *symbols, u64 address)
{
	const struct kernel_symbol *all = (const void *)symbols->sorted->data;
	size_t count = sorted_count_up_to(all, symbols->sorted->len, start_of, address);

	return count && all[count - 1].name ? &all[count - 1] : NULL;
}
