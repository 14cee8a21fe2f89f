/*
 * Recovers facts that no symbol gives from the machine code of exported functions.
 *
 * These match instruction patterns and are no disassembler, so callers check what they get.
 */
#pragma once

#include "abi/python.h"
#include "binary/binary.h"

/* Every address that the function may load as a constant: a new array of u64. */
GArray *decode_constant_addresses(const struct binary *binary, const struct symbol *function);

/* The start of the part that the compiler split off as `function`.cold, or 0. */
u64 decode_cold_part(const struct binary *binary, const struct symbol *function);

/* The thread-local variable that a short accessor reads first. `got_pair` is a file address. */
bool decode_tls_variable(const struct binary *binary, const struct symbol *function,
			 struct tls_variable *variable);
