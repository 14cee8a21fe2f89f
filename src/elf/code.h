/* The unwind rows and symbols of an ELF file's code, each computed on first use and cached. */
#pragma once

#include "abi/unwind.h"
#include "elf/binary.h"

struct code;

/* The unwind rows for CHUNK_BYTES of code, sorted by address. */
struct chunk {
	u32 index;
	u32 count;
	struct unwind_row rows[];
};

/* Returns the binary's separate debug file, which the caller then owns, or NULL. */
typedef struct binary *debug_file_finder(void *context);

/* The binary must outlive the result. `find_debug` may be NULL, and is called once at most. */
struct code *code_new(const struct binary *binary, debug_file_finder *find_debug, void *context);
void code_free(struct code *code);

/* The chunk that contains `address`. It lives as long as `code`. */
const struct chunk *code_chunk(struct code *code, u64 address);
const struct unwind_row *chunk_row(const struct chunk *chunk, u64 address);

/* The start of the function that contains `address`, or `address` itself if that is unknown. */
u64 code_function(struct code *code, u64 address);

/* The symbol that covers `address`, or NULL. */
const struct symbol *code_symbol(struct code *code, u64 address);

/* The same, but only if it covers the whole function and no other symbol lies within that. */
const struct symbol *code_sole_symbol(struct code *code, u64 address);

/* Whether .symtab is available or, with `dwarf`, .debug_info. */
bool code_has_debug_info(struct code *code, bool dwarf);

/* Takes ownership of a debug file that was found later. Invalidates symbols returned before. */
void code_add_debug_file(struct code *code, struct binary *debug);

/* The debug file if there is one, and otherwise the binary itself. */
const struct binary *code_debug_binary(struct code *code);
