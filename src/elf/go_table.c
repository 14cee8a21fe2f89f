#include "elf/go_table.h"

#include <string.h>

#include "elf/go_frame.h"
#include "elf/sorted.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FUNCTIONS_MAX (1U << 22)

/* Offsets in the Go runtime's struct _func, and its flags TOPFRAME and SPWRITE. */
#define FIELD_NAME 4
#define FIELD_PCSP 16
#define FIELD_FLAGS_1_18 37
#define FIELD_FLAGS_1_20 41
#define FLAG_TOPFRAME 1
#define FLAG_SPWRITE 2

/* The Go runtime's struct pcHeader. */
struct header {
	u32 magic;
	u8 padding[2], instruction_bytes, pointer_bytes;
	u64 count, file_count, text, names, units, files, pc_tables, functions;
};

struct go_table go_table_find(const struct binary *binary)
{
	struct go_table table = { 0 };
	struct header header;
	GElf_Shdr section, other;

	if ((!binary_section(binary, ".gopclntab", &section) &&
	     !binary_section(binary, ".data.rel.ro.gopclntab", &section)) ||
	    !binary_read(binary, &header, sizeof(header), section.sh_addr) ||
	    (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20))
		return table;
	/* A relocation fills this in. Go's code starts .text, unless a C linker added its own. */
	if (!header.text && !binary_section(binary, ".init", &other) &&
	    binary_section(binary, ".text", &other))
		header.text = other.sh_addr;
	table.bytes = binary_bytes(binary, section.sh_addr, &table.size);
	table.text = header.text;
	table.count =
		header.text ? MIN(MIN(header.count, FUNCTIONS_MAX), table.size / sizeof(u64)) : 0;
	table.names = header.names;
	table.pc_tables = header.pc_tables;
	table.functions = header.functions;
	table.flags_field = header.magic == MAGIC_1_18 ? FIELD_FLAGS_1_18 : FIELD_FLAGS_1_20;
	return table;
}

/* Returns 0 for an offset outside the table. */
static u32 word_at(const struct go_table *table, u64 offset)
{
	u32 word = 0;

	if (offset < table->size && table->size - offset >= sizeof(word))
		memcpy(&word, table->bytes + offset, sizeof(word));
	return word;
}

/* The function table has pairs of offsets, to the code and to the _func, and a final sentinel. */
static u64 start_of(const void *pointer, size_t index)
{
	const struct go_table *table = pointer;

	return table->text + word_at(table, table->functions + index * sizeof(u64));
}

static u32 field_of(const struct go_table *table, u64 index, u64 field)
{
	u32 entry = word_at(table, table->functions + index * sizeof(u64) + sizeof(u32));

	return word_at(table, table->functions + entry + field);
}

struct symbol go_table_symbol(const struct go_table *table, u64 index)
{
	u64 name = table->names + field_of(table, index, FIELD_NAME);
	u64 start = start_of(table, index), end = start_of(table, index + 1);
	bool whole = start < end && name < table->size &&
		     memchr(table->bytes + name, 0, MIN(table->size - name, BINARY_NAME_MAX_BYTES));

	return (struct symbol){ start, end - start,
				whole ? (const char *)table->bytes + name : "" };
}

static u32 read_varint(const struct go_table *table, u64 *at)
{
	u32 value = 0;

	for (int shift = 0; shift < 32; shift += 7) {
		u8 byte = word_at(table, (*at)++);

		value |= (u32)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

/* From the pcsp table: how far the stack pointer is below its value at function entry, or -1. */
static s64 depth_at(const struct go_table *table, u64 index, u64 address, u64 *end)
{
	u32 offset = field_of(table, index, FIELD_PCSP);
	u64 at = table->pc_tables + offset, reached = start_of(table, index);
	s64 depth = -1;

	/* Each pair is a zigzag-encoded change of depth and a length of code. 0 ends the list. */
	for (u32 change; offset && (change = read_varint(table, &at));) {
		depth += change & 1 ? -(s64)(change >> 1) - 1 : change >> 1;
		reached += (u64)read_varint(table, &at) * GO_PC_QUANTUM_BYTES;
		if (address < reached) {
			*end = MIN(*end, reached);
			return depth <= G_MAXINT32 / 2 ? depth : -1;
		}
	}
	return -1;
}

/* Callees of these run on the thread's system stack, and the goroutine may have moved by then. */
static bool starts_system_stack(const char *name)
{
	static const char *const names[] = { "runtime.mcall", "runtime.morestack",
					     "runtime.systemstack", NULL };

	return g_strv_contains(names, name);
}

bool go_table_row(const struct go_table *table, u64 address, struct unwind_row *row, u64 *end)
{
	size_t count = sorted_count_up_to(table, table->count, start_of, address);
	u64 index = count ? count - 1 : 0;

	if (table->count && address < start_of(table, 0))
		*end = MIN(*end, start_of(table, 0));

	struct symbol function = go_table_symbol(table, index);

	if (!table->count || !*function.name || address - function.address >= function.size)
		return false;
	*end = MIN(*end, function.address + function.size);

	u8 flags = field_of(table, index, table->flags_field);
	s64 depth = depth_at(table, index, address, end);

	*row = (struct unwind_row){ .kind = ROW_NONE };
	if (flags & FLAG_TOPFRAME || starts_system_stack(function.name))
		row->kind = ROW_ROOT;
	else if (depth >= 0 && !(flags & FLAG_SPWRITE))
		*row = go_frame_row(depth);
	row->function = function.address == (u32)function.address ? function.address : 0;
	return true;
}
