/* Turns a row of CFI, as libdw has interpreted it, into a rule for the walker. */
#pragma once

#include <elfutils/libdw.h>

#include "abi/unwind.h"

/* Fills all but `start` and `function`, and sets `end` to the address where the row ends. */
struct unwind_row cfi_unwind_row(Dwarf_Frame *row, u64 *end);
