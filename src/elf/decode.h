/*
 * Extracts facts from machine code that the symbol table does not give.
 *
 * These functions match instruction patterns. They are not a disassembler, so callers must validate
 * the results. A function that they find has no name, and extends to the start of the next one.
 */
#pragma once

#include "abi/tls.h"
#include "elf/binary.h"

/* Every address that the function may load, or load from, in order: a new array of u64. */
GArray *decode_addresses(const struct binary *binary, const struct symbol *function);

/* The functions that `function` calls or jumps to directly: a new array of struct symbol. */
GArray *decode_callees(const struct binary *binary, const struct symbol *function);

/* The `.cold` part that the compiler split off a function, or the reverse. Address 0 if none. */
struct symbol decode_other_part(const struct binary *binary, const struct symbol *function);

#define DECODE_PARTS_MAX 8

/*
 * A function or part of one, and then all other parts that a compiler or BOLT has split it into: a
 * new array of struct symbol. It is empty if the address is 0.
 */
GArray *decode_parts(const struct binary *binary, const struct symbol *function);

/* Scans all code for a function that uses a string constant with this ending. Address 0 if none. */
struct symbol decode_user_of(const struct binary *binary, const char *ending);

/* Reads the operand, of 1 or 4 bytes, after the first match of `pattern` (hex digits or '.'). */
bool decode_operand(const struct binary *binary, const struct symbol *function, const char *pattern,
		    size_t bytes, u32 *operand);

/* Whether the function contains a 32-bit atomic compare-and-exchange. */
bool decode_has_compare_exchange(const struct binary *binary, const struct symbol *function);

/* Finds the first thread-local variable that a short accessor reads. `got` is a file address. */
bool decode_tls_variable(const struct binary *binary, const struct symbol *function,
			 struct tls_variable *variable);
