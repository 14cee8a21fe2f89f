#include "elf/symbols.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "elf/go_table.h"
#include "elf/plt.h"
#include "elf/sorted.h"

/* Symbols can nest, as with an entry point inside an assembly routine. */
#define ENCLOSING_SEARCH_MAX 8
/* Bounds the copies, since any number of symbols can share one long name. */
#define ALL_NAMES_MAX_BYTES (512UL << 20)
/* Mangled names have back-references, so a few hundred bytes can expand to terabytes. */
#define DEMANGLED_MAX_BYTES 16384

struct symbols {
	GArray *sorted; /* of struct symbol, one for each address */
	GStringChunk *names; /* copies, since the file may be rewritten */
};

struct candidate {
	struct symbol symbol;
	int rank; /* among aliases, the lowest wins */
};

struct loader {
	GArray *candidates;
	GStringChunk *names;
	size_t name_bytes;
};

static void add_candidate(struct loader *loader, struct candidate candidate)
{
	if (loader->name_bytes > ALL_NAMES_MAX_BYTES)
		return;

	size_t length = strnlen(candidate.symbol.name, BINARY_NAME_MAX_BYTES);

	loader->name_bytes += length + sizeof(candidate);
	candidate.symbol.name =
		g_string_chunk_insert_len(loader->names, candidate.symbol.name, (gssize)length);
	g_array_append_val(loader->candidates, candidate);
}

static void add_table(struct loader *loader, const struct binary *binary, u32 type)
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
			add_candidate(loader, candidate);
	}
}

/* These are the names in Go's own tracebacks, so they outrank the linker's symbols. */
static void add_go_table(struct loader *loader, const struct binary *binary)
{
	struct go_table table = go_table_find(binary);

	for (u64 index = 0; index < table.count; index++) {
		struct candidate candidate = { go_table_symbol(&table, index), -1 };

		if (*candidate.symbol.name)
			add_candidate(loader, candidate);
	}
}

/* Among aliases, prefers `malloc` to `__libc_malloc`, and `read` to `read_2_2_5`. */
static int compare_candidates(const void *one_pointer, const void *other_pointer)
{
	const struct candidate *one = one_pointer, *other = other_pointer;
	const char *one_name = one->symbol.name, *other_name = other->symbol.name;
	int order = SORTED_ORDER(one->symbol.address, other->symbol.address);

	order = order ?: SORTED_ORDER(one->rank, other->rank);
	order = order ?: SORTED_ORDER(strspn(one_name, "_"), strspn(other_name, "_"));
	order = order ?: SORTED_ORDER(strcspn(one_name, "@"), strcspn(other_name, "@"));
	return order ?: strcmp(one_name, other_name);
}

static void add_stub(u64 address, u64 size, const char *target, void *loader)
{
	g_autofree char *bare = g_strndup(target, strnlen(target, BINARY_NAME_MAX_BYTES));
	g_autofree char *name = g_strconcat(bare, "@plt", NULL);

	add_candidate(loader, (struct candidate){ { address, size, name }, 0 });
}

struct symbols *symbols_load(const struct binary *binary, const struct binary *debug)
{
	g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));
	struct loader loader = { candidates, g_string_chunk_new(1 << 16) };
	struct symbols *symbols = g_new(struct symbols, 1);

	symbols->sorted = g_array_new(false, false, sizeof(struct symbol));
	symbols->names = loader.names;
	add_table(&loader, binary, SHT_SYMTAB);
	add_table(&loader, binary, SHT_DYNSYM);
	if (debug)
		add_table(&loader, debug, SHT_SYMTAB);
	add_go_table(&loader, binary);
	plt_list_stubs(binary, add_stub, &loader);
	g_array_sort(candidates, compare_candidates);
	for (guint index = 0; index < candidates->len; index++) {
		const struct candidate *candidate =
			&g_array_index(candidates, struct candidate, index);

		if (!index || candidate[-1].symbol.address != candidate->symbol.address)
			g_array_append_val(symbols->sorted, candidate->symbol);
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

static u64 start_of(const void *symbols, size_t index)
{
	return ((const struct symbol *)symbols)[index].address;
}

static guint count_up_to(const struct symbols *symbols, u64 address)
{
	return sorted_count_up_to(symbols->sorted->data, symbols->sorted->len, start_of, address);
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

struct demangling {
	jmp_buf too_long;
	size_t length;
	char text[DEMANGLED_MAX_BYTES + 1];
};

static void append_piece(const char *piece, size_t length, void *context)
{
	struct demangling *demangling = context;

	/* Only longjmp() can abort the demanglers. Their callback forms allocate nothing. */
	if (length > DEMANGLED_MAX_BYTES - demangling->length)
		longjmp(demangling->too_long, 1);
	memcpy(demangling->text + demangling->length, piece, length);
	demangling->length += length;
	demangling->text[demangling->length] = '\0';
}

/* Try Rust first, since its legacy mangled names are also valid C++ ones. */
static bool demangle(const char *name, struct demangling *demangling)
{
	if (setjmp(demangling->too_long))
		return false;
	demangling->length = 0;
	if (rust_demangle_callback(name, DMGL_AUTO, append_piece, demangling))
		return demangling->length;
	demangling->length = 0;
	return cplus_demangle_v3_callback(name, DMGL_AUTO, append_piece, demangling) &&
	       demangling->length;
}

char *symbols_display_name(const char *name)
{
	g_autofree char *bare = g_strndup(name, strnlen(name, BINARY_NAME_MAX_BYTES));
	const char *suffix = g_str_has_suffix(bare, "@plt") ? "@plt" : "";
	struct demangling demangling;

	bare[strcspn(bare, "@")] = '\0';
	return g_strconcat(bare[0] == '_' && demangle(bare, &demangling) ? demangling.text : bare,
			   suffix, NULL);
}
