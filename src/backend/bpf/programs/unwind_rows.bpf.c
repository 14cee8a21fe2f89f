// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Finds the unwind row for an address: first its mapping, then its chunk, then the row. */
#include "backend/bpf/programs/maps.h"
#include "walk/common.h"

/* Sets `row_bias` and returns the file of the mapping that holds `address`, or -1. */
__noinline s64 rows_find_file(struct walk *walk, u64 address)
{
	if (!walk)
		return -1;

	struct mapping_page_key key = { .table = walk->sample.table };
	const struct mapping_page *page = NULL;

	for (u32 index = 0; index < MAPPING_PAGES_MAX; index++) {
		key.page = index;
		page = bpf_map_lookup_elem(&mapping_pages, &key);
		if (!page)
			return -1;
		if (page->count < MAPPINGS_PER_PAGE ||
		    address < page->ranges[MAPPINGS_PER_PAGE - 1].end)
			break;
	}

	u64 at = 0;

	/* Branchless search: the verifier follows one path, not 64. Addresses fit in 57 bits. */
	for (u64 stride = MAPPINGS_PER_PAGE / 2; stride; stride /= 2) {
		u64 start = page->ranges[walk_opaque(at + stride) & (MAPPINGS_PER_PAGE - 1)].start;

		at += stride *
		      (walk_opaque((at + stride - page->count) & ~(address - start)) >> 63);
	}

	const struct code_range *range = &page->ranges[walk_opaque(at) & (MAPPINGS_PER_PAGE - 1)];

	if (address < range->start || address >= range->end)
		return -1;
	walk->row_bias = range->bias;
	return range->file;
}

/* Sets `row` for an ELF virtual address. Returns false if its chunk is not loaded. */
__noinline int rows_find_in_file(struct walk *walk, u32 file, u64 address)
{
	struct chunk_key key = { .file = file, .index = address >> CHUNK_SHIFT };
	const struct chunk_rows *range = bpf_map_lookup_elem(&chunks, &key);
	const struct unwind_row *row;

	if (!walk || !range)
		return false;

	u64 offset = address & (CHUNK_BYTES - 1);
	u64 first = range->first;
	u64 count = range->count;

	for (int round = 0; round < CHUNK_SHIFT && count > 1; round++) {
		u64 half = count / 2;

		row = map_at(&rows, first + half);
		if (!row)
			return false;
		first += half * (walk_opaque(~(offset - row->start)) >> 63);
		count -= half;
	}
	row = map_at(&rows, first);
	if (!row)
		return false;
	walk->row = *row;
	return true;
}

int walk_find_row(struct walk *walk, u64 address)
{
	if (!walk || !walk->sample.table)
		return ROW_NOT_LOADED;

	s64 file = rows_find_file(walk, address);

	if (file < 0)
		return ROW_NOT_MAPPED;
	if (!file)
		walk->row = (struct unwind_row){ .kind = ROW_GENERATED };
	else if (!rows_find_in_file(walk, file, address - walk->row_bias))
		return ROW_NOT_LOADED;
	return ROW_FOUND;
}
