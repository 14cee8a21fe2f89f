/* The table of functions that Go's runtime keeps for itself, and that stripping therefore leaves.
 */
#pragma once

#include "abi/unwind.h"
#include "elf/binary.h"

struct go_table {
	const u8 *bytes;
	size_t size;
	u64 text;
	u64 count; /* 0 unless the file is from Go 1.18 or later */
	u64 names, steps, functions; /* offsets in `bytes` */
	u64 flags_field;
};

/* The binary must outlive the result. */
struct go_table go_table_find(const struct binary *binary);

/* The name is "" if the entry is damaged. */
struct symbol go_table_symbol(const struct go_table *table, u64 index);

/*
 * For an `address` without CFI: if it is in a Go function, sets the rule that holds there and
 * returns true. Either way lowers `end` to where that answer may change.
 */
bool go_table_row(const struct go_table *table, u64 address, struct unwind_row *row, u64 *end);
