#include "symbolize/kallsyms.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "elf/sorted.h"

/* Unused pages cost nothing, while an array that grew would leave its old copies in the heap. */
#define SYMBOLS_RESERVED (1 << 19)
#define NAME_BYTES_RESERVED (8 << 20)
/* `names` starts with this module's name, so no other string has the offset 0. */
#define KERNEL_MODULE "kernel"

/* The strings are offsets in `names`. Where a function ends and no other begins, `name` is 0. */
struct entry {
	u64 address;
	u32 name, module;
};

/*
 * kallsyms gives no sizes, so a function is taken to reach the next symbol. Code that is loaded
 * later must not fall to the last function before it, so the ends of code are entered too.
 */
struct kernel_symbols {
	GArray *sorted; /* of struct entry */
	GString *names;
	GHashTable *modules; /* name to offset, for those whose end is known */
	u64 last_of_kernel;
};

static u32 add_name(struct kernel_symbols *symbols, const char *name)
{
	u32 offset = symbols->names->len;

	g_string_append_len(symbols->names, name, (gssize)strlen(name) + 1);
	return offset;
}

static void add(struct kernel_symbols *symbols, u64 address, u32 name, u32 module)
{
	if (address)
		g_array_append_vals(symbols->sorted, &(struct entry){ address, name, module }, 1);
}

/* "name size users dependencies state address" */
static void add_module_line(struct kernel_symbols *symbols, char *line)
{
	const char *address = strstr(line, " 0x");
	char *size = strchr(line, ' ');

	if (!address || !strtoull(address, NULL, 16))
		return;
	add(symbols, strtoull(address, NULL, 16) + strtoull(size, NULL, 10), 0, 0);
	*size = '\0';
	g_hash_table_insert(symbols->modules, g_strdup(line),
			    GUINT_TO_POINTER(add_name(symbols, line)));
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
	u32 module = 0;

	name[strcspn(name, "\t\n")] = '\0';
	if (bracket) {
		bracket[strcspn(bracket, "]")] = '\0';
		module = GPOINTER_TO_UINT(g_hash_table_lookup(symbols->modules, bracket + 1));
	}
	/* Padding before each function, which never runs. */
	if (g_str_has_prefix(name, "__pfx_") || (!is_code && !bracket))
		return;
	if (!bracket)
		symbols->last_of_kernel = MAX(symbols->last_of_kernel, address);
	if (!is_code || (bracket && !module) || g_str_equal(name, "_etext") ||
	    g_str_equal(name, "_einittext"))
		add(symbols, address, 0, 0);
	else
		add(symbols, address, add_name(symbols, name), module);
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
static int compare_symbols(const void *one_pointer, const void *other_pointer, void *names)
{
	const struct entry *one = one_pointer, *other = other_pointer;

	if (one->address != other->address)
		return one->address < other->address ? -1 : 1;
	if (!one->name || !other->name)
		return !other->name - !one->name;
	return (int)strspn((char *)names + other->name, "_") -
	       (int)strspn((char *)names + one->name, "_");
}

struct kernel_symbols *kernel_symbols_load(const char *kallsyms_path, const char *modules_path)
{
	struct kernel_symbols *symbols = g_new0(struct kernel_symbols, 1);

	symbols->sorted = g_array_sized_new(false, false, sizeof(struct entry), SYMBOLS_RESERVED);
	symbols->names = g_string_sized_new(NAME_BYTES_RESERVED);
	symbols->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	add_name(symbols, KERNEL_MODULE);
	read_lines(symbols, modules_path, add_module_line);
	read_lines(symbols, kallsyms_path, add_symbol_line);
	/* The kernel's .exit.text follows _einittext, and no symbol marks its end. */
	if (symbols->last_of_kernel)
		add(symbols, symbols->last_of_kernel + 1, 0, 0);
	g_array_sort_with_data(symbols->sorted, compare_symbols, symbols->names->str);
	return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	g_array_unref(symbols->sorted);
	g_string_free(symbols->names, true);
	g_hash_table_unref(symbols->modules);
	g_free(symbols);
}

bool kernel_symbols_are_empty(const struct kernel_symbols *symbols)
{
	return !symbols->sorted->len;
}

static u64 start_of(const void *symbols, size_t index)
{
	return ((const struct entry *)symbols)[index].address;
}

struct kernel_symbol kernel_symbols_find(const struct kernel_symbols *symbols, u64 address)
{
	const struct entry *all = (const void *)symbols->sorted->data;
	size_t count = sorted_count_up_to(all, symbols->sorted->len, start_of, address);
	const struct entry *found = count ? &all[count - 1] : NULL;
	const char *names = symbols->names->str;

	if (!found || !found->name)
		return (struct kernel_symbol){ address };
	return (struct kernel_symbol){ found->address, names + found->name, names + found->module };
}
