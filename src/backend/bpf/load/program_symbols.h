/* Symbols of the JIT-compiled BPF programs. kallsyms gives no sizes for them, or omits them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "abi/types.h"

/* A new array of struct symbol, with names in `names`, spelled as kallsyms spells a program. */
GArray *bpf_programs_list(GStringChunk *names, u32 *newest);
/* Whether a program was loaded after the newest one of a list. */
bool bpf_programs_are_newer(u32 newest);
