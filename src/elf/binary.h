/*
 * An ELF file that some process runs. Addresses here are the file's own virtual addresses.
 *
 * The contents are untrusted. Opening reads only the headers; symbols and unwind rules are read
 * when they are first asked for.
 */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <sys/stat.h>

#include "abi/types.h"

/* Longer names of symbols are cut. */
#define BINARY_NAME_MAX_BYTES 4096

struct binary;

/* NULL unless it is an ELF file for this machine. The descriptor stays the caller's. */
struct binary *binary_open(int fd);

struct binary *binary_open_copy(const void *bytes, size_t size);

/* The kernel's vDSO, which is the same in every 64-bit process; or NULL. */
struct binary *binary_open_vdso(void);

void binary_free(struct binary *binary);

/* False once the file has been rewritten in place: nothing read from it since is to be believed. */
bool binary_is_intact(const struct binary *binary);
bool binary_same_contents(const struct stat *one, const struct stat *other);

bool binary_is_program(const struct binary *binary);

/* PT_INTERP, or NULL. The caller frees it. */
char *binary_loader(const struct binary *binary);

Elf *binary_elf(const struct binary *binary);

/* DT_SONAME, or NULL. */
const char *binary_soname(const struct binary *binary);

/* Whether DT_NEEDED lists this library. */
bool binary_needs(const struct binary *binary, const char *soname);

/* All that it lists. The caller frees the array, but not the names. */
GPtrArray *binary_needed(const struct binary *binary);

/* Where in the file the code at `address` is. False if that is not code. */
bool binary_file_offset(const struct binary *binary, u64 address, u64 *offset);

/* The address of the code that a mapping from this file offset starts with. False if none. */
bool binary_code_address(const struct binary *binary, u64 offset, u64 size, u64 *address);

/* The bytes at `address` as they are in the file, and in `size` how many follow; or NULL. */
const u8 *binary_bytes(const struct binary *binary, u64 address, size_t *size);

/* All `size` bytes, or false. */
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
