/* What is known about the code in a file: unwind rules and names, each worked out on first use. */
#pragma once

#include "abi/unwind.h"
#include "elf/binary.h"

struct code;

/* The rules for CHUNK_BYTES of code. */
struct chunk {
	u32 index;
	u32 count;
	struct unwind_row rows[];
};

/* Returns the binary's separate debug file, or NULL. */
typedef struct binary *debug_file_finder(void *context);

/* The binary must outlive the result. `find_debug` may be NULL, and is called once at most. */
struct code *code_new(const struct binary *binary, debug_file_finder *find_debug, void *context);
void code_free(struct code *code);

/* The chunk around `address`. It lives as long as `code`. */
const struct chunk *code_chunk(struct code *code, u64 address);
const struct unwind_row *chunk_row(const struct chunk *chunk, u64 address);

/* Where the function around `address` starts, or `address` itself if there is no telling. */
u64 code_function(struct code *code, u64 address);

/* The symbol that covers `address`, or NULL. */
const struct symbol *code_symbol(struct code *code, u64 address);

/* The same, but only if it covers the whole function and no other symbol lies within that. */
const struct symbol *code_sole_symbol(struct code *code, u64 address);

/* Whether the full symbol table is at hand, or with `dwarf`, that. */
bool code_has_debug_info(struct code *code, bool dwarf);

/* Takes a debug file that was found later. Symbols from before are no longer valid. */
void code_add_debug_file(struct code *code, struct binary *debug);

/* The file that has the DWARF, if any has. */
const struct binary *code_debug_binary(struct code *code);
