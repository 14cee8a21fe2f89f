#include "elf/code.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "abi/platform.h"
#include "elf/cfi.h"
#include "elf/debug_file.h"
#include "elf/functions.h"
#include "elf/go_table.h"
#include "elf/plt.h"
#include "elf/sorted.h"
#include "elf/symbols.h"

/* libdw interprets a function's CFI from its start for each row, so a crafted file takes hours. */
#define CHUNK_CPU_MAX_MS 2000
#define ROWS_PER_CLOCK_CHECK 16
#define FUNCTION_MAX_BYTES (4U << 20)

struct code {
	const struct binary *binary;
	debug_file_finder *find_debug;
	void *context;
	struct binary *debug;
	struct go_table go;
	Dwarf_CFI *cfi;
	struct functions *functions;
	struct symbols *symbols;
	GHashTable *chunks;
	bool too_slow; /* CHUNK_CPU_MAX_MS was exceeded, so no more rows are compiled */
};

struct code *code_new(const struct binary *binary, debug_file_finder *find_debug, void *context)
{
	struct code *code = g_new0(struct code, 1);

	code->binary = binary;
	code->find_debug = find_debug;
	code->context = context;
	code->chunks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return code;
}

void code_free(struct code *code)
{
	if (!code)
		return;
	dwarf_cfi_end(code->cfi);
	functions_free(code->functions);
	symbols_free(code->symbols);
	binary_free(code->debug);
	g_hash_table_unref(code->chunks);
	g_free(code);
}

static bool has_section(const struct binary *binary, const char *name)
{
	GElf_Shdr header;

	return binary_section(binary, name, &header) && header.sh_type != SHT_NOBITS;
}

static void load(struct code *code)
{
	if (code->functions)
		return;
	code->functions = functions_load(code->binary);
	code->go = go_table_find(code->binary);
	if (code->find_debug && !has_section(code->binary, ".debug_info"))
		code->debug = code->find_debug(code->context) ?: debug_file_unpack(code->binary);
	code->symbols = symbols_load(code->binary, code->debug);
	code->cfi = dwarf_getcfi_elf(binary_elf(code->binary));
}

/* Returns the unwind row at `address`, and sets `end` to where it stops applying. */
static struct unwind_row row_at(struct code *code, u64 address, u64 *end)
{
	struct unwind_row row = { .kind = ROW_NONE };
	u64 function = functions_around(code->functions, address, end);
	Dwarf_Frame *cfi_row;

	if (!function || !code->cfi || dwarf_cfi_addrframe(code->cfi, address, &cfi_row) != 0) {
		if (go_table_row(&code->go, address, &row, end))
			return row;
		/* A short gap between functions is padding: no PLT section is that small. */
		if (*end - address > PLATFORM_FUNCTION_PADDING_MAX_BYTES || !function)
			plt_row(code->binary, address, &row, end);
		return row;
	}
	row = cfi_unwind_row(cfi_row, end);
	free(cfi_row);
	/* BPF merges samples by `function`, so set it only if that cannot hide a second symbol. */
	if (function == (u32)function && symbols_are_uniform(code->symbols, function, *end))
		row.function = function;
	return row;
}

static u64 thread_cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static struct chunk *compile_chunk(struct code *code, u32 index)
{
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct unwind_row));
	u64 start = (u64)index << CHUNK_SHIFT;
	struct unwind_row previous = { 0 };

	load(code);

	u64 deadline_ms = thread_cpu_ms() + CHUNK_CPU_MAX_MS, count = 0;

	for (u64 address = start, end; address < start + CHUNK_BYTES && !code->too_slow;
	     address = MAX(end, address + 1)) {
		struct unwind_row row = row_at(code, address, &end);

		if (++count % ROWS_PER_CLOCK_CHECK == 0)
			code->too_slow = thread_cpu_ms() > deadline_ms;
		/* Many CFI rows differ only in registers that the walker does not track. */
		if (rows->len && memcmp(&row, &previous, sizeof(row)) == 0)
			continue;
		previous = row;
		row.start = address - start;
		g_array_append_val(rows, row);
	}

	if (code->too_slow || !binary_is_intact(code->binary))
		g_array_append_vals(g_array_set_size(rows, 0),
				    &(struct unwind_row){ .kind = ROW_UNSUPPORTED }, 1);

	struct chunk *chunk = g_malloc(sizeof(*chunk) + rows->len * sizeof(struct unwind_row));

	chunk->index = index;
	chunk->count = rows->len;
	memcpy(chunk->rows, rows->data, rows->len * sizeof(struct unwind_row));
	return chunk;
}

const struct chunk *code_chunk(struct code *code, u64 address)
{
	u32 index = address >> CHUNK_SHIFT;
	struct chunk *chunk = g_hash_table_lookup(code->chunks, GUINT_TO_POINTER(index));

	if (!chunk) {
		chunk = compile_chunk(code, index);
		g_hash_table_insert(code->chunks, GUINT_TO_POINTER(index), chunk);
	}
	return chunk;
}

static u64 start_of(const void *rows, size_t index)
{
	return ((const struct unwind_row *)rows)[index].start;
}

const struct unwind_row *chunk_row(const struct chunk *chunk, u64 address)
{
	/* Every chunk has a row that starts at 0. */
	size_t count =
		sorted_count_up_to(chunk->rows, chunk->count, start_of, address % CHUNK_BYTES);

	return &chunk->rows[count - 1];
}

u64 code_function(struct code *code, u64 address)
{
	return chunk_row(code_chunk(code, address), address)->function ?: address;
}

const struct symbol *code_symbol(struct code *code, u64 address)
{
	u64 function = code_function(code, address);

	return symbols_find(code->symbols, address, function);
}

static u64 row_end(struct code *code, u64 address)
{
	const struct chunk *chunk = code_chunk(code, address);
	const struct unwind_row *next = chunk_row(chunk, address) + 1;

	return address - address % CHUNK_BYTES +
	       (next < chunk->rows + chunk->count ? next->start : CHUNK_BYTES);
}

const struct symbol *code_sole_symbol(struct code *code, u64 address)
{
	const struct symbol *symbol = code_symbol(code, address);
	u64 function = code_function(code, address), end = address + 1;

	/* The function extends over all the unwind rows that have it as their `function`. */
	for (; end != function && code_function(code, end) == function; end = row_end(code, end))
		if (end - function > FUNCTION_MAX_BYTES)
			return NULL;
	return symbols_are_uniform(code->symbols, function, end) ? symbol : NULL;
}

const struct binary *code_debug_binary(struct code *code)
{
	load(code);
	return code->debug ?: code->binary;
}

bool code_has_debug_info(struct code *code, bool dwarf)
{
	return has_section(code_debug_binary(code), dwarf ? ".debug_info" : ".symtab");
}

void code_add_debug_file(struct code *code, struct binary *debug)
{
	load(code);
	symbols_free(code->symbols);
	binary_free(code->debug);
	code->debug = debug;
	code->symbols = symbols_load(code->binary, debug);
}
