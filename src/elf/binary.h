/*
 * An ELF file that a process has mapped. All addresses here are the file's own virtual addresses.
 *
 * The contents are untrusted. Opening reads only the headers; symbols and CFI are read on first
 * use.
 */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <sys/stat.h>

#include "abi/types.h"

/* Longer symbol names are truncated. */
#define BINARY_NAME_MAX_BYTES 4096

struct binary;

/* Returns NULL unless it is an ELF file for this architecture. The caller keeps `fd`. */
struct binary *binary_open(int fd);

/* The same for an ELF image in memory, which is copied. */
struct binary *binary_open_copy(const void *bytes, size_t size);

/* The kernel's vDSO, which is the same in every 64-bit process; or NULL. */
struct binary *binary_open_vdso(void);

void binary_free(struct binary *binary);

/* Takes the segments' pages out of our resident set, after a scan. Pointers stay valid. */
void binary_release_pages(const struct binary *binary);

/* False once the file has been modified in place. Discard anything read from it since then. */
bool binary_is_intact(const struct binary *binary);
/* Whether device, size and mtime are equal. The caller compares the inode numbers. */
bool binary_same_contents(const struct stat *one, const struct stat *other);

/* Whether it is an executable, position-independent or not, rather than a shared library. */
bool binary_is_program(const struct binary *binary);

/* PT_INTERP, or NULL. The caller frees it. */
char *binary_loader(const struct binary *binary);

Elf *binary_elf(const struct binary *binary);

/* DT_SONAME, or NULL. */
const char *binary_soname(const struct binary *binary);

/* Whether DT_NEEDED lists this library. */
bool binary_needs(const struct binary *binary, const char *soname);

/* All DT_NEEDED entries. The caller frees the array, but not the names. */
GPtrArray *binary_needed(const struct binary *binary);

/* Converts `address` to a file offset. Returns false if it is in no executable segment. */
bool binary_file_offset(const struct binary *binary, u64 address, u64 *offset);

/* The address at which a mapping of this file range starts. False if the range has no code. */
bool binary_code_address(const struct binary *binary, u64 offset, u64 size, u64 *address);

/* The file's bytes at `address`, or NULL. `size` gets the number left in that segment. */
const u8 *binary_bytes(const struct binary *binary, u64 address, size_t *size);

/* Reads all `size` bytes, or returns false. */
bool binary_read(const struct binary *binary, void *to, size_t size, u64 address);

/* The section with this name, or NULL. */
Elf_Scn *binary_section(const struct binary *binary, const char *name, GElf_Shdr *header);

/* A section's contents. NULL if there are none, or they are compressed, misaligned or too large. */
Elf_Data *binary_table(Elf_Scn *section, size_t alignment);

struct symbol {
	u64 address;
	u64 size;
	const char *name; /* lives as long as the binary */
};

/* Finds a symbol that the file defines in its SHT_DYNSYM or SHT_SYMTAB table. */
bool binary_find_symbol(const struct binary *binary, u32 table, const char *name,
			struct symbol *symbol);

/* A symbol table, empty if the file has none of that type. */
struct symbol_table {
	const Elf64_Sym *entries;
	size_t count;
	const char *strings;
	size_t strings_size;
};

struct symbol_table binary_symbol_table(const struct binary *binary, u32 type);

/* Never NULL. */
const char *symbol_table_name(const struct symbol_table *table, size_t index);
