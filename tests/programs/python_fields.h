/* What the programs that check our tables against one CPython's own headers share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#ifdef Py_GIL_DISABLED
#define FREE_THREADED true
#else
#define FREE_THREADED false
#endif

/* Prints each field that differs, and how many agree. Returns the exit status. */
static inline int compare_fields(const uint16_t *ours, const uint16_t *theirs, size_t count)
{
	size_t equal = 0;

	for (size_t index = 0; index < count; index++) {
		if (ours[index] == theirs[index])
			equal++;
		else
			printf("field %zu is %u, and we have %u\n", index, theirs[index],
			       ours[index]);
	}
	printf("%zu fields agree\n", equal);
	return equal != count;
}
