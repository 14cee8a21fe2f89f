/* What is known about the code in a file: unwind rules and names, each worked out on first use. */
#pragma once

#include "abi/unwind.h"
#include "binary/binary.h"

struct code;

/* The rules for CHUNK_BYTES of code. */
struct chunk {
	u32 index;
	u32 count;
	struct rule rules[];
};

/* The binary must outlive the result. */
struct code *code_new(const struct binary *binary);
void code_free(struct code *code);

/* The chunk around `address`. It lives as long as `code`. */
const struct chunk *code_chunk(struct code *code, u64 address);
const struct rule *chunk_rule(const struct chunk *chunk, u64 address);

/* Where the function around `address` starts, or `address` itself if there is no telling. */
u64 code_function(struct code *code, u64 address);

/* The symbol that covers `address`, or NULL. */
const struct symbol *code_symbol(struct code *code, u64 address);
