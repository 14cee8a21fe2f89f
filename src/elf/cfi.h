/* Converts a row of CFI, as libdw has interpreted it, into the walker's struct unwind_row. */
#pragma once

#include <elfutils/libdw.h>

#include "abi/unwind.h"

/* Fills in all but `start` and `function`, and sets `end` to the address where the row ends. */
struct unwind_row cfi_unwind_row(Dwarf_Frame *row, u64 *end);
