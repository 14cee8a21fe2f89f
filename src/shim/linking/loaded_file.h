/* An ELF file as the dynamic loader has mapped it: its segments, and its GOT and PLT slots. */
#pragma once

#include <link.h>

#include "abi/types.h"

enum slot_kind {
	SLOT_PLT, /* only ever jumped through, and perhaps bound lazily */
	SLOT_GOT, /* code may call through it, or copy it */
	SLOT_VARIABLE, /* a pointer among the file's own data */
};

/* A word that the loader fills with a symbol's address, plus `addend`. */
struct import_slot {
	void **address;
	const char *name;
	const Elf64_Sym *symbol;
	enum slot_kind kind;
	s64 addend;
};

typedef void import_visitor(const struct dl_phdr_info *file, const struct import_slot *slot,
			    void *context);

/* The segment of that type that contains `address`, or the first if that is NULL; else NULL. */
const Elf64_Phdr *loaded_file_segment(const struct dl_phdr_info *file, u32 type,
				      const void *address);

/* Visits the PLT's slots first. */
void loaded_file_visit_imports(const struct dl_phdr_info *file, import_visitor *visit,
			       void *context);

/* Whether the loader made the slot read-only after relocation. */
bool loaded_file_is_relro(const struct dl_phdr_info *file, void **slot);

/*
 * Replaces `expected` in a slot, and leaves its page's protection as it was. Returns false if the
 * slot holds something else or cannot be written. Only one thread may be in this at a time.
 */
bool loaded_file_replace(void **slot, bool is_relro, void *expected, void *value);
