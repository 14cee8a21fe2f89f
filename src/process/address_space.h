/*
 * One program's executable mappings over time.
 *
 * The kernel reports what is mapped and not what is unmapped, so a region lasts until other code
 * is mapped over it. Replaced regions are kept a while, for samples that are still on their way.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct region {
	uint64_t start;
	uint64_t end;
	uint64_t bias; /* address - the file's own address */
	void *file; /* a struct code_file; NULL for generated code */
	uint64_t from_ns;
	uint64_t until_ns; /* set when it is replaced */
	uint32_t first_table; /* the first BPF mapping table with it, if it replaced code */
};

struct address_space {
	GArray *regions; /* sorted and disjoint */
	GArray *replaced;
};

enum region_change {
	REGION_UNCHANGED,
	REGION_ADDED,
	REGION_REPLACED,
};

/* Starts empty, or with the regions of `parent`. */
void address_space_init(struct address_space *space, const struct address_space *parent);
void address_space_clear(struct address_space *space);

enum region_change address_space_map(struct address_space *space, const struct region *region);

/* The region that held `address` at that time, valid until the next change; or NULL. */
const struct region *address_space_find(const struct address_space *space, uint64_t address,
					uint64_t time_ns);

/* Ends, as of `time_ns`, the regions that overlap none of these mapped_ranges. Returns how many. */
guint address_space_drop_unmapped(struct address_space *space, const GArray *ranges,
				  uint64_t time_ns);

void address_space_forget_before(struct address_space *space, uint64_t time_ns);
