/* Binary search in tables that are sorted by address. */
#pragma once

#include "abi/types.h"

/* -1, 0 or 1, for a qsort() comparison function. */
#define SORTED_ORDER(one, other) (((one) > (other)) - ((one) < (other)))

/*
 * How many of a table's `count` rows start at or below `address`. If a damaged file's table is not
 * sorted after all, the last row counted still starts at or below it.
 */
static inline size_t sorted_count_up_to(const void *table, size_t count,
					u64 (*start_of)(const void *table, size_t index),
					u64 address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (start_of(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
