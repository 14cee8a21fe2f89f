/* Symbols and unwind rows from .gopclntab, which Go's runtime needs and stripping leaves. */
#pragma once

#include "abi/unwind.h"
#include "elf/binary.h"

struct go_table {
	const u8 *bytes;
	size_t size;
	u64 text;
	u64 count; /* 0 unless the file is from Go 1.18 or later */
	u64 names, pc_tables, functions; /* offsets in `bytes` of funcnametab, pctab and functab */
	u64 flags_field;
};

/* The binary must outlive the result. */
struct go_table go_table_find(const struct binary *binary);

/* The name is "" if the entry is damaged. */
struct symbol go_table_symbol(const struct go_table *table, u64 index);

/*
 * For an `address` without CFI: if it is in a Go function, sets `row` and returns true. In either
 * case, lowers `end` to the next address where the result may differ.
 */
bool go_table_row(const struct go_table *table, u64 address, struct unwind_row *row, u64 *end);
