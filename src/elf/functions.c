#include "elf/functions.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "elf/sorted.h"

/* An entry of .eh_frame_hdr's search table, in the only encoding that linkers write. */
struct row {
	s32 start;
	s32 entry;
};

struct table_header {
	u8 version;
	u8 frame_encoding;
	u8 count_encoding;
	u8 table_encoding;
	u32 frame;
	u32 count;
};

struct functions {
	u64 base; /* the rows' addresses are relative to this */
	const struct row *rows;
	size_t count;
	u64 end; /* of the last function */
	GArray *built; /* owns the rows if the file has no .eh_frame_hdr */
};

static bool use_table(struct functions *functions, const struct binary *binary)
{
	GElf_Phdr segment;

	for (int index = 0; gelf_getphdr(binary_elf(binary), index, &segment); index++) {
		if (segment.p_type != PT_GNU_EH_FRAME)
			continue;

		size_t size;
		const u8 *bytes = binary_bytes(binary, segment.p_vaddr, &size);
		const struct table_header *header = (const void *)bytes;

		if (size < sizeof(struct table_header) || (uintptr_t)bytes % sizeof(u32) ||
		    header->version != 1 || (header->frame_encoding & 0x7) != DW_EH_PE_udata4 ||
		    header->count_encoding != DW_EH_PE_udata4 ||
		    header->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
			return false;
		functions->base = segment.p_vaddr;
		functions->rows = (const void *)(header + 1);
		functions->count =
			MIN(header->count, (size - sizeof(*header)) / sizeof(struct row));
		return true;
	}
	return false;
}

static int compare_rows(const void *one, const void *other)
{
	return SORTED_ORDER(((const struct row *)one)->start, ((const struct row *)other)->start);
}

/* In "zR", "zPLR" and "zRS", the FDE address encoding is the last byte of augmentation data. */
static bool has_usual_encoding(const Dwarf_CIE *cie)
{
	return (g_str_has_suffix(cie->augmentation, "R") ||
		g_str_has_suffix(cie->augmentation, "RS")) &&
	       cie->augmentation_data && cie->augmentation_data_size &&
	       cie->augmentation_data[cie->augmentation_data_size - 1] ==
		       (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
}

/* Builds the table from .eh_frame, since static executables are linked without .eh_frame_hdr. */
static void build_table(struct functions *functions, const struct binary *binary)
{
	g_autoptr(GHashTable) usual_cies = g_hash_table_new(NULL, NULL);
	const u8 *identity = (const u8 *)elf_getident(binary_elf(binary), NULL);
	GElf_Shdr header;
	Elf_Data *data = binary_table(binary_section(binary, ".eh_frame", &header), 1);
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (!data)
		return;
	functions->base = header.sh_addr;
	functions->built = g_array_new(false, false, sizeof(struct row));
	for (Dwarf_Off at = 0; dwarf_next_cfi(identity, data, true, at, &next, &entry) == 0;
	     at = next) {
		struct row row = { 0 };

		if (dwarf_cfi_cie_p(&entry)) {
			if (has_usual_encoding(&entry.cie))
				g_hash_table_add(usual_cies, GSIZE_TO_POINTER(at));
		} else if (g_hash_table_contains(usual_cies,
						 GSIZE_TO_POINTER(entry.fde.CIE_pointer)) &&
			   entry.fde.end - entry.fde.start >= (ptrdiff_t)sizeof(row.start)) {
			memcpy(&row.start, entry.fde.start, sizeof(row.start));
			row.start = (s32)(row.start + (entry.fde.start - (const u8 *)data->d_buf));
			g_array_append_val(functions->built, row);
		}
	}
	g_array_sort(functions->built, compare_rows);
	functions->rows = (const void *)functions->built->data;
	functions->count = functions->built->len;
}

static u64 start_of(const void *pointer, size_t index)
{
	const struct functions *functions = pointer;

	return functions->base + functions->rows[index].start;
}

static u64 section_end(const struct binary *binary, u64 address)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary_elf(binary), section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
		    address - header.sh_addr < header.sh_size)
			return header.sh_addr + header.sh_size;
	return address;
}

struct functions *functions_load(const struct binary *binary)
{
	struct functions *functions = g_new0(struct functions, 1);

	if (!use_table(functions, binary))
		build_table(functions, binary);
	if (functions->count)
		functions->end = section_end(binary, start_of(functions, functions->count - 1));
	return functions;
}

void functions_free(struct functions *functions)
{
	if (functions && functions->built)
		g_array_unref(functions->built);
	g_free(functions);
}

u64 functions_around(const struct functions *functions, u64 address, u64 *next)
{
	size_t count = sorted_count_up_to(functions, functions->count, start_of, address);

	if (next)
		*next = count < functions->count ? start_of(functions, count) : ~0ULL;
	return count ? start_of(functions, count - 1) : 0;
}

size_t functions_count(const struct functions *functions)
{
	return functions->count;
}

size_t functions_index(const struct functions *functions, u64 address)
{
	return (sorted_count_up_to(functions, functions->count, start_of, address)
			?: functions->count + 1) -
	       1;
}

struct span functions_code(const struct functions *functions, size_t index)
{
	u64 start = start_of(functions, index);
	u64 end = index + 1 < functions->count ? start_of(functions, index + 1) : functions->end;

	return (struct span){ start, end > start ? end - start : 0 };
}
