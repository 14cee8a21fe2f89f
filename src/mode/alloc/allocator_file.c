#include "mode/alloc/allocator_file.h"

#include "abi/shim.h"
#include "elf/decode.h"

#define OPERATOR_NEW "_Znwm"
/* A function of at most this size only jumps to another. */
#define JUMP_BYTES 16

static const struct {
	const char *name;
	enum heap_role role;
} functions[] = {
	{ "free", HEAP_FREE },
	{ "munmap", HEAP_MUNMAP },
	{ "dallocx", HEAP_FREE },
	{ "sdallocx", HEAP_FREE },
	{ "free_sized", HEAP_FREE },
	{ "realloc", HEAP_REALLOC },
	{ "rallocx", HEAP_REALLOC },
	{ "reallocarray", HEAP_REALLOC_ARRAY },
	{ "malloc", HEAP_MALLOC },
	{ "mallocx", HEAP_MALLOC },
	{ "calloc", HEAP_CALLOC },
	{ "valloc", HEAP_MALLOC },
	{ "pvalloc", HEAP_MALLOC },
	{ "memalign", HEAP_ALIGNED },
	{ "aligned_alloc", HEAP_ALIGNED },
	{ "posix_memalign", HEAP_POSIX_MEMALIGN },
	{ "mmap", HEAP_MMAP },
	{ "mremap", HEAP_MREMAP },
	{ OPERATOR_NEW, HEAP_NEW },
	{ "_Znam", HEAP_NEW },
};

static bool find_function(const struct binary *binary, const char *name, struct symbol *symbol)
{
	return binary_find_symbol(binary, SHT_DYNSYM, name, symbol) ||
	       (binary_is_program(binary) && binary_find_symbol(binary, SHT_SYMTAB, name, symbol));
}

bool allocator_file_find(const struct binary *binary, const char *function, uint64_t *offset)
{
	struct symbol symbol;

	return find_function(binary, function, &symbol) &&
	       binary_file_offset(binary, symbol.address, (u64 *)offset);
}

bool allocator_file_is_shim(const struct binary *binary)
{
	return find_function(binary, SHIM_HEAP_EVENT, &(struct symbol){ 0 });
}

/* An old glibc's ld.so exports a malloc that only it uses, and is mapped before the shim. */
static bool is_loader(const struct binary *binary)
{
	return g_str_has_prefix(binary_soname(binary) ?: "", "ld-linux");
}

bool allocator_file_is_one(const struct binary *binary)
{
	struct symbol symbol;

	return find_function(binary, "malloc", &symbol) && find_function(binary, "free", &symbol) &&
	       !allocator_file_is_shim(binary) && !is_loader(binary);
}

bool allocator_file_has_own_new(const struct binary *binary)
{
	struct symbol new, malloc;

	if (binary_is_program(binary) || !find_function(binary, OPERATOR_NEW, &new) ||
	    !find_function(binary, "malloc", &malloc))
		return false;

	g_autoptr(GArray) callees = decode_callees(binary, &new);

	for (guint index = 0; index < callees->len; index++)
		if (g_array_index(callees, struct symbol, index).address == malloc.address)
			return false;
	return true;
}

GArray *allocator_file_sites(const struct binary *binary)
{
	/* Several names may be one function. */
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GArray *sites = g_array_new(false, false, sizeof(struct heap_site));
	bool has_own_new = allocator_file_has_own_new(binary);

	for (size_t index = 0; index < G_N_ELEMENTS(functions); index++) {
		struct heap_site site = { .role = functions[index].role };
		struct symbol symbol;

		if (find_function(binary, functions[index].name, &symbol) &&
		    (site.role != HEAP_NEW || (has_own_new && symbol.size > JUMP_BYTES)) &&
		    binary_file_offset(binary, symbol.address, (u64 *)&site.offset) &&
		    g_hash_table_add(seen, GSIZE_TO_POINTER(site.offset)))
			g_array_append_val(sites, site);
	}
	return sites;
}

bool allocator_file_has_name(const char *function)
{
	for (size_t index = 0; index < G_N_ELEMENTS(functions); index++)
		if (g_str_equal(function, functions[index].name))
			return true;
	return g_str_has_prefix(function, "operator new") || g_str_equal(function, "mmap64");
}
