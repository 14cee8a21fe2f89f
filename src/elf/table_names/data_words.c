#include "elf/table_names/data_words.h"

#include <string.h>

#include "abi/platform.h"

#define DATA_MAX_BYTES (16UL << 20)
#define RELOCATIONS_MAX (2UL << 20)

static void add_range(struct data_words *data, const struct binary *binary, u64 address, u64 size,
		      size_t *bytes_left)
{
	size_t skipped = -address % sizeof(u64), available;
	const u8 *bytes = binary_bytes(binary, address + skipped, &available);

	if (!bytes || (uintptr_t)bytes % sizeof(u64) || size <= skipped ||
	    data->range_count == DATA_RANGES_MAX)
		return;
	size = MIN(size - skipped, available);
	/* A part of a range could hold half of a table. */
	if (size > *bytes_left)
		return;
	*bytes_left -= size;
	data->ranges[data->range_count++] =
		(struct data_range){ address + skipped, size / sizeof(u64), (const void *)bytes };
}

/* The index of the range that has all `count` words at `address`, or the number of ranges. */
static size_t find_range(const struct data_words *data, u64 address, size_t count)
{
	for (size_t index = 0; index < data->range_count && address % sizeof(u64) == 0; index++) {
		const struct data_range *range = &data->ranges[index];
		u64 first = (address - range->address) / sizeof(u64);

		if (first < range->count && count <= range->count - first)
			return index;
	}
	return data->range_count;
}

static u64 *writable_word(struct data_words *data, u64 address)
{
	size_t index = find_range(data, address, 1);

	if (index == data->range_count)
		return NULL;

	struct data_range *range = &data->ranges[index];

	if (!range->copy)
		range->words = range->copy = g_memdup2(range->words, range->count * sizeof(u64));
	return range->copy + (address - range->address) / sizeof(u64);
}

/* A packed relocation (DT_RELR) needs nothing: its addend is already in place. */
static void relocate(struct data_words *data, const struct binary *binary, const char *section)
{
	struct symbol_table symbols = binary_symbol_table(binary, SHT_DYNSYM);
	GElf_Shdr header;
	const Elf_Data *table = binary_table(binary_section(binary, section, &header), sizeof(u64));
	size_t count = table ? MIN(table->d_size / sizeof(Elf64_Rela), RELOCATIONS_MAX) : 0;

	for (size_t index = 0; index < count; index++) {
		const Elf64_Rela *entry = (const Elf64_Rela *)table->d_buf + index;
		size_t symbol = ELF64_R_SYM(entry->r_info);
		u64 *word = writable_word(data, entry->r_offset);

		if (!word)
			continue;
		if (ELF64_R_TYPE(entry->r_info) == PLATFORM_RELATIVE_RELOCATION)
			*word = entry->r_addend;
		else if (symbol < symbols.count && symbols.entries[symbol].st_shndx != SHN_UNDEF)
			*word = symbols.entries[symbol].st_value + entry->r_addend;
		else
			*word = DATA_WORD_FOREIGN;
	}
}

struct data_words *data_words_load(const struct binary *binary)
{
	struct data_words *data = g_new0(struct data_words, 1);
	size_t bytes_left = DATA_MAX_BYTES;
	GElf_Phdr segment;
	GElf_Shdr constants;

	for (int index = 0; gelf_getphdr(binary_elf(binary), index, &segment); index++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W)
			add_range(data, binary, segment.p_vaddr, segment.p_filesz, &bytes_left);
	/* At a fixed address, constant pointers need no relocation and can be read-only. */
	if (elf64_getehdr(binary_elf(binary))->e_type == ET_EXEC &&
	    binary_section(binary, ".rodata", &constants))
		add_range(data, binary, constants.sh_addr, constants.sh_size, &bytes_left);
	relocate(data, binary, ".rela.dyn");
	relocate(data, binary, ".rela.plt");
	return data;
}

void data_words_free(struct data_words *data)
{
	for (size_t index = 0; data && index < data->range_count; index++)
		g_free(data->ranges[index].copy);
	g_free(data);
}

const u64 *data_words_at(const struct data_words *data, u64 address, size_t count)
{
	const struct data_range *range = &data->ranges[find_range(data, address, count)];

	return range < data->ranges + data->range_count
		       ? range->words + (address - range->address) / sizeof(u64)
		       : NULL;
}
