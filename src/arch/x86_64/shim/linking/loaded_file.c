#include "shim/linking/loaded_file.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

const Elf64_Phdr *loaded_file_segment(const struct dl_phdr_info *file, u32 type,
				      const void *address)
{
	for (const Elf64_Phdr *header = file->dlpi_phdr;
	     header < file->dlpi_phdr + file->dlpi_phnum; header++)
		if (header->p_type == type &&
		    (!address ||
		     (u64)address - file->dlpi_addr - header->p_vaddr < header->p_memsz))
			return header;
	return NULL;
}

static u64 dynamic_value(const struct dl_phdr_info *file, s64 tag)
{
	const Elf64_Phdr *header = loaded_file_segment(file, PT_DYNAMIC, NULL);

	for (const Elf64_Dyn *entry = header ? (void *)(file->dlpi_addr + header->p_vaddr) : NULL;
	     entry && entry->d_tag; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* glibc's loader adds the load bias to addresses in the dynamic section; musl's does not. */
static const void *dynamic_table(const struct dl_phdr_info *file, s64 tag)
{
	u64 value = dynamic_value(file, tag);

	return (void *)(value && value < file->dlpi_addr ? value + file->dlpi_addr : value);
}

static void visit_table(const struct dl_phdr_info *file, s64 table_tag, s64 size_tag,
			import_visitor *visit, void *context)
{
	const Elf64_Rela *entries = dynamic_table(file, table_tag);
	const Elf64_Sym *symbols = dynamic_table(file, DT_SYMTAB);
	const char *names = dynamic_table(file, DT_STRTAB);
	size_t count =
		entries && symbols && names ? dynamic_value(file, size_tag) / sizeof(*entries) : 0;

	for (const Elf64_Rela *entry = entries; count--; entry++) {
		u32 type = ELF64_R_TYPE(entry->r_info);

		if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64)
			continue;

		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
		struct import_slot slot = { (void **)(file->dlpi_addr + entry->r_offset),
					    names + symbol->st_name, symbol, SLOT_VARIABLE,
					    entry->r_addend };

		if (type != R_X86_64_64)
			slot.kind = type == R_X86_64_JUMP_SLOT ? SLOT_PLT : SLOT_GOT;
		visit(file, &slot, context);
	}
}

void loaded_file_visit_imports(const struct dl_phdr_info *file, import_visitor *visit,
			       void *context)
{
	visit_table(file, DT_JMPREL, DT_PLTRELSZ, visit, context);
	visit_table(file, DT_RELA, DT_RELASZ, visit, context);
}

/* The loader leaves a partial last page of PT_GNU_RELRO writable. */
bool loaded_file_is_relro(const struct dl_phdr_info *file, void **slot)
{
	return loaded_file_segment(file, PT_GNU_RELRO, slot) &&
	       loaded_file_segment(file, PT_GNU_RELRO, (void *)((u64)slot | (PAGE_BYTES - 1)));
}

/*
 * Another interposer may have changed the page's protection, and may rely on that. FUTEX_WAKE_OP
 * makes the kernel add 0 to the slot, which fails on a read-only page where a store would crash.
 */
static bool is_writable(void **slot, bool is_relro)
{
	u32 nobody_waits = 0;

	if (syscall(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0L, slot,
		    FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0)
		return true;
	return errno != EFAULT && !is_relro;
}

bool loaded_file_replace(void **slot, bool is_relro, void *expected, void *value)
{
	void *page = (void *)((u64)slot & ~(PAGE_BYTES - 1));
	bool is_protected = !is_writable(slot, is_relro);

	if (is_protected && (!is_relro || mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE) < 0))
		return false;

	bool replaced = __atomic_compare_exchange_n(slot, &expected, value, false, __ATOMIC_RELEASE,
						    __ATOMIC_RELAXED);

	if (is_protected)
		mprotect(page, PAGE_BYTES, PROT_READ);
	return replaced;
}
