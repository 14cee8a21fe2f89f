#include "binary/symbols.h"

#include <libiberty/demangle.h>
#include <string.h>

#include "binary/go_table.h"
#include "binary/plt_x86_64.h"

/* Symbols can nest, as with an entry point inside an assembly routine. */
#define ENCLOSING_SEARCH_MAX 8

struct symbols {
	GArray *sorted; /* of struct symbol, one for each address */
	GStringChunk *names; /* copies, since the file may be rewritten */
};

struct candidate {
	struct symbol symbol;
	int rank; /* among aliases, the lowest wins */
};

static void add_table(GArray *candidates, const struct binary *binary, u32 type)
{
	struct symbol_table table = binary_symbol_table(binary, type);

	for (size_t index = 0; index < table.count; index++) {
		const Elf64_Sym *entry = &table.entries[index];
		int kind = ELF64_ST_TYPE(entry->st_info);
		bool local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL;
		/* Assembly routines may lack a type; a local one with no size is only a label. */
		bool routine = kind == STT_NOTYPE && (entry->st_size || !local);
		struct candidate candidate = {
			{ entry->st_value, entry->st_size, symbol_table_name(&table, index) },
			.rank = (entry->st_size ? 0 : 4) + (kind == STT_NOTYPE ? 2 : 0) + local,
		};

		if ((kind == STT_FUNC || kind == STT_GNU_IFUNC || routine) && entry->st_name &&
		    entry->st_shndx != SHN_UNDEF && entry->st_shndx != SHN_ABS)
			g_array_append_val(candidates, candidate);
	}
}

/* Its names are those of Go's own tracebacks, so they come before the linker's. */
static void add_go_table(GArray *candidates, const struct binary *binary)
{
	struct go_table table = go_table_find(binary);

	for (u64 index = 0; index < table.count; index++) {
		struct candidate candidate = { go_table_symbol(&table, index), -1 };

		if (*candidate.symbol.name)
			g_array_append_val(candidates, candidate);
	}
}

#define ORDER(one, other) (((one) > (other)) - ((one) < (other)))

/* Of aliases, `malloc` beats `__libc_malloc`, and `read` beats `read_2_2_5`. */
static int compare_candidates(const void *one_pointer, const void *other_pointer)
{
	const struct candidate *one = one_pointer, *other = other_pointer;
	const char *one_name = one->symbol.name, *other_name = other->symbol.name;
	int order = ORDER(one->symbol.address, other->symbol.address);

	order = order ?: ORDER(one->rank, other->rank);
	order = order ?: ORDER(strspn(one_name, "_"), strspn(other_name, "_"));
	order = order ?: ORDER(strcspn(one_name, "@"), strcspn(other_name, "@"));
	return order ?: strcmp(one_name, other_name);
}

struct loader {
	struct symbols *symbols;
	GArray *candidates;
};

static void add_stub(u64 address, u64 size, const char *target, void *context)
{
	struct loader *loader = context;
	g_autofree char *name = g_strconcat(target, "@plt", NULL);
	struct candidate candidate = {
		{ address, size, g_string_chunk_insert(loader->symbols->names, name) }, 0
	};

	g_array_append_val(loader->candidates, candidate);
}

struct symbols *symbols_load(const struct binary *binary, const struct binary *debug)
{
	g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));
	struct symbols *symbols = g_new(struct symbols, 1);

	symbols->sorted = g_array_new(false, false, sizeof(struct symbol));
	symbols->names = g_string_chunk_new(1 << 16);
	add_table(candidates, binary, SHT_SYMTAB);
	add_table(candidates, binary, SHT_DYNSYM);
	if (debug)
		add_table(candidates, debug, SHT_SYMTAB);
	add_go_table(candidates, binary);
	plt_list_stubs(binary, add_stub, &(struct loader){ symbols, candidates });
	g_array_sort(candidates, compare_candidates);
	for (guint index = 0; index < candidates->len; index++) {
		const struct candidate *candidate =
			&g_array_index(candidates, struct candidate, index);

		struct symbol symbol = candidate->symbol;

		if (index && candidate[-1].symbol.address == symbol.address)
			continue;
		symbol.name = g_string_chunk_insert(symbols->names, symbol.name);
		g_array_append_val(symbols->sorted, symbol);
	}
	if (!binary_is_intact(binary) || (debug && !binary_is_intact(debug)))
		g_array_set_size(symbols->sorted, 0);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	g_array_unref(symbols->sorted);
	g_string_chunk_free(symbols->names);
	g_free(symbols);
}

/* How many symbols start at or below `address`. */
static guint count_up_to(const struct symbols *symbols, u64 address)
{
	guint low = 0, high = symbols->sorted->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(symbols->sorted, struct symbol, middle).address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct symbol *symbols_find(const struct symbols *symbols, u64 address, u64 function)
{
	guint count = count_up_to(symbols, address);

	for (guint back = 1; back <= count && back <= ENCLOSING_SEARCH_MAX; back++) {
		const struct symbol *symbol =
			&g_array_index(symbols->sorted, struct symbol, count - back);

		if (symbol->size ? address - symbol->address < symbol->size
				 : back == 1 && symbol->address == function)
			return symbol;
	}
	return NULL;
}

bool symbols_are_uniform(const struct symbols *symbols, u64 function, u64 end)
{
	return count_up_to(symbols, function) == count_up_to(symbols, end - 1) &&
	       symbols_find(symbols, function, function) ==
		       symbols_find(symbols, end - 1, function);
}

char *symbols_display_name(const char *name)
{
	const char *suffix = g_str_has_suffix(name, "@plt") ? "@plt" : "";
	g_autofree char *bare = g_strndup(name, strcspn(name, "@"));
	char *demangled = bare[0] == '_' ? cplus_demangle(bare, DMGL_AUTO) : NULL;
	char *display = g_strconcat(demangled ?: bare, suffix, NULL);

	free(demangled);
	return display;
}
