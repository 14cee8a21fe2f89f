/* Where the kernel's compiled BPF programs are. kallsyms gives no sizes for them, or omits them. */
#pragma once

#include <glib.h>

/* A new array of struct symbol, with names in `names`, spelled as kallsyms spells a program. */
GArray *bpf_programs_list(GStringChunk *names);
