#include "elf/plt.h"

#include <string.h>

#include "abi/registers.h"

#define STUB_BYTES 16
#define PUSH_BYTES 5
#define JUMP_BYTES 6
#define BND_PREFIX 0xf2
#define SECTION_MAX_BYTES (16UL << 20)

static const u8 endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
static const u8 jump_through_got[] = { 0xff, 0x25 };
static const u8 push_from_got[] = { 0xff, 0x35 };
static const char *const stub_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

static const struct unwind_row stub_row = { .kind = ROW_OFFSET,
					    .base = CPU_SP,
					    .offset = sizeof(u64),
					    .fp_slot = SLOT_UNCHANGED,
					    .extra_slot = SLOT_UNCHANGED };

/* Returns a new table from the address of each GOT slot to the symbol name that is bound to it. */
static GHashTable *read_got_names(const struct binary *binary)
{
	static const char *const sections[] = { ".rela.plt", ".rela.dyn" };
	struct symbol_table symbols = binary_symbol_table(binary, SHT_DYNSYM);
	GHashTable *names = g_hash_table_new(NULL, NULL);

	for (size_t which = 0; which < G_N_ELEMENTS(sections); which++) {
		GElf_Shdr header;
		Elf_Data *data =
			binary_table(binary_section(binary, sections[which], &header), sizeof(u64));
		GElf_Rela entry;

		for (int index = 0; data && gelf_getrela(data, index, &entry); index++) {
			u32 type = GELF_R_TYPE(entry.r_info);

			if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT)
				g_hash_table_insert(names, GSIZE_TO_POINTER(entry.r_offset),
						    (char *)symbol_table_name(
							    &symbols, GELF_R_SYM(entry.r_info)));
		}
	}
	return names;
}

u64 plt_find_slot(const struct binary *binary, const char *name)
{
	g_autoptr(GHashTable) names = read_got_names(binary);
	GHashTableIter iterator;
	void *slot, *bound;

	for (g_hash_table_iter_init(&iterator, names);
	     g_hash_table_iter_next(&iterator, &slot, &bound);)
		if (g_str_equal(bound, name))
			return GPOINTER_TO_SIZE(slot);
	return 0;
}

/* The GOT slot that a stub jumps through, or 0. */
static u64 stub_slot(const struct binary *binary, u64 address)
{
	u8 code[sizeof(endbr64) + 1 + JUMP_BYTES];
	size_t at = 0;
	s32 displacement;

	if (!binary_read(binary, code, sizeof(code), address))
		return 0;
	if (memcmp(code, endbr64, sizeof(endbr64)) == 0)
		at += sizeof(endbr64);
	at += code[at] == BND_PREFIX;
	if (memcmp(code + at, jump_through_got, sizeof(jump_through_got)) != 0)
		return 0;
	memcpy(&displacement, code + at + sizeof(jump_through_got), sizeof(displacement));
	return address + at + JUMP_BYTES + displacement;
}

void plt_list_stubs(const struct binary *binary, plt_callback *callback, void *context)
{
	g_autoptr(GHashTable) names = read_got_names(binary);

	for (size_t which = 0; which < G_N_ELEMENTS(stub_sections); which++) {
		GElf_Shdr header;
		size_t available;

		if (!binary_section(binary, stub_sections[which], &header) ||
		    header.sh_size > SECTION_MAX_BYTES ||
		    !binary_bytes(binary, header.sh_addr, &available))
			continue;

		u64 size = header.sh_entsize == STUB_BYTES / 2 ? STUB_BYTES / 2 : STUB_BYTES;

		for (u64 at = 0; at < MIN(header.sh_size, available); at += size) {
			u64 slot = stub_slot(binary, header.sh_addr + at);
			const char *name = g_hash_table_lookup(names, GSIZE_TO_POINTER(slot));

			if (name && *name)
				callback(header.sh_addr + at, size, name, context);
		}
	}
}

/* In a lazy-binding PLT, each stub pushes its index, and the first stub pushes a second word. */
static void lazy_row(const struct binary *binary, u64 section, u64 address, struct unwind_row *row,
		     u64 *end)
{
	u8 code[sizeof(endbr64)] = { 0 };

	row->kind = ROW_PLT;
	if (address < section + STUB_BYTES) {
		row->offset += sizeof(u64);
		row->operand = JUMP_BYTES;
		*end = MIN(*end, section + STUB_BYTES);
		return;
	}
	binary_read(binary, code, sizeof(code), section + STUB_BYTES);
	row->operand =
		PUSH_BYTES + (memcmp(code, endbr64, sizeof(code)) ? JUMP_BYTES : sizeof(endbr64));
}

/* The row in _init or _fini, which are: [endbr64;] sub $8,%rsp; ...; add $8,%rsp; ret */
static bool init_fini_row(const struct binary *binary, const char *name, u64 address,
			  struct unwind_row *row, u64 *end)
{
	static const u8 reserve[] = { 0x48, 0x83, 0xec, 0x08 };
	u8 code[sizeof(endbr64) + sizeof(reserve)];
	GElf_Shdr header;

	if (!binary_section(binary, name, &header) ||
	    !binary_read(binary, code, sizeof(code), header.sh_addr))
		return false;
	if (header.sh_addr > address)
		*end = MIN(*end, header.sh_addr);

	size_t skipped = memcmp(code, endbr64, sizeof(endbr64)) ? 0 : sizeof(endbr64);
	u64 at = address - header.sh_addr;

	if (at >= header.sh_size || memcmp(code + skipped, reserve, sizeof(reserve)) != 0)
		return false;
	*row = stub_row;
	if (at >= skipped + sizeof(reserve) && at < header.sh_size - 1)
		row->offset += sizeof(u64);
	*end = address + 1;
	return true;
}

bool plt_row(const struct binary *binary, u64 address, struct unwind_row *row, u64 *end)
{
	for (size_t which = 0; which < G_N_ELEMENTS(stub_sections); which++) {
		GElf_Shdr header;
		u8 code[sizeof(push_from_got)];

		if (!binary_section(binary, stub_sections[which], &header))
			continue;
		if (header.sh_addr > address)
			*end = MIN(*end, header.sh_addr);
		if (address - header.sh_addr >= header.sh_size)
			continue;
		*end = MIN(*end, header.sh_addr + header.sh_size);
		*row = stub_row;
		if (binary_read(binary, code, sizeof(code), header.sh_addr) &&
		    memcmp(code, push_from_got, sizeof(code)) == 0)
			lazy_row(binary, header.sh_addr, address, row, end);
		return true;
	}
	return init_fini_row(binary, ".init", address, row, end) ||
	       init_fini_row(binary, ".fini", address, row, end);
}
