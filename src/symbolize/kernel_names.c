#include "symbolize/kernel_names.h"

#include <string.h>

#include "abi/platform.h"
#include "base/clock.h"
#include "elf/binary.h"

#define MODULES_PATH "/proc/modules"
#define REFRESH_INTERVAL_NS (NS_PER_SECOND / 4)

struct kernel_names {
	GThread *loader; /* while it runs, the next two members are its own */
	struct kernel_symbols *symbols;
	guint modules; /* a digest of which are loaded where */
	struct program_lister lister;
	GArray *programs; /* of struct symbol */
	GStringChunk *program_names;
	u32 newest_program;
	u64 refreshed_ns;
	int loaded;
};

static guint digest_modules(void)
{
	g_autofree char *text = NULL;
	guint digest = 0;

	g_file_get_contents(MODULES_PATH, &text, NULL, NULL);
	for (const char *at = text; at && (at = strstr(at, " 0x")); at++)
		digest = digest * 31 + (guint)(strtoull(at, NULL, 16) >> 12);
	return digest;
}

static void load_symbols(struct kernel_names *names)
{
	kernel_symbols_free(names->symbols);
	names->modules = digest_modules();
	names->symbols = kernel_symbols_load("/proc/kallsyms", MODULES_PATH);
}

static void *run_loader(void *pointer)
{
	struct kernel_names *names = pointer;

	load_symbols(names);
	g_atomic_int_set(&names->loaded, true);
	return NULL;
}

void kernel_names_begin_loading(struct kernel_names *names)
{
	if (!names->loader && !kernel_names_are_loaded(names))
		names->loader = g_thread_new("kallsyms", run_loader, names);
}

bool kernel_names_are_loaded(const struct kernel_names *names)
{
	return g_atomic_int_get(&names->loaded);
}

static void await_loader(struct kernel_names *names)
{
	if (names->loader)
		g_thread_join(g_steal_pointer(&names->loader));
}

static void need_symbols(struct kernel_names *names)
{
	kernel_names_begin_loading(names);
	await_loader(names);
}

struct kernel_names *kernel_names_new(struct program_lister programs)
{
	struct kernel_names *names = g_new0(struct kernel_names, 1);

	names->lister = programs;
	names->program_names = g_string_chunk_new(1024);
	return names;
}

void kernel_names_free(struct kernel_names *names)
{
	if (!names)
		return;
	await_loader(names);
	kernel_symbols_free(names->symbols);
	g_clear_pointer(&names->programs, g_array_unref);
	g_string_chunk_free(names->program_names);
	g_free(names);
}

bool kernel_names_are_hidden(struct kernel_names *names)
{
	need_symbols(names);
	return kernel_symbols_are_empty(names->symbols);
}

static void refresh(struct kernel_names *names)
{
	if (names->programs && clock_now_ns() - names->refreshed_ns < REFRESH_INTERVAL_NS &&
	    !names->lister.has_newer(names->newest_program))
		return;
	if (names->modules != digest_modules())
		load_symbols(names);
	g_clear_pointer(&names->programs, g_array_unref);
	names->programs = names->lister.list(names->program_names, &names->newest_program);
	names->refreshed_ns = clock_now_ns();
}

/* Its strings are valid until the next call. */
static struct kernel_symbol find(struct kernel_names *names, u64 address)
{
	struct kernel_symbol symbol = kernel_symbols_find(names->symbols, address);

	if (symbol.name && g_str_equal(symbol.module, "kernel"))
		return symbol;
	refresh(names);
	for (guint index = 0; index < names->programs->len; index++) {
		const struct symbol *program =
			&g_array_index(names->programs, struct symbol, index);

		if (address - program->address < program->size)
			return (struct kernel_symbol){ program->address, program->name, "bpf" };
	}
	symbol = kernel_symbols_find(names->symbols, address);
	/* A new module cannot wait for the next refresh: its stacks are named only once. */
	if (!symbol.name && names->modules != digest_modules()) {
		load_symbols(names);
		symbol = kernel_symbols_find(names->symbols, address);
	}
	return symbol;
}

struct kernel_symbol kernel_names_find(struct kernel_names *names, const u64 *stack, size_t index)
{
	need_symbols(names);

	struct kernel_symbol symbol = find(names, stack[index]);

	/*
	 * A return address follows a call that may end its function; an interrupted one does not.
	 */
	if (!index || symbol.address != stack[index])
		return symbol;

	bool interrupted = g_str_has_prefix(find(names, stack[index - 1]).name ?: "",
					    PLATFORM_KERNEL_ENTRY_PREFIX);

	return find(names, stack[index] - !interrupted);
}
