/*
 * Recovers facts that no symbol gives from machine code.
 *
 * These match instruction patterns and are no disassembler, so callers check what they get. A
 * function that they find has no name, and reaches to the start of the next.
 */
#pragma once

#include "abi/tls.h"
#include "elf/binary.h"

/* Every address that the function may load, or load from, in order: a new array of u64. */
GArray *decode_addresses(const struct binary *binary, const struct symbol *function);

/* The functions that it calls or jumps to directly: a new array of struct symbol. */
GArray *decode_callees(const struct binary *binary, const struct symbol *function);

/* The `.cold` part that the compiler split off a function, or the reverse. Its address may be 0. */
struct symbol decode_other_part(const struct binary *binary, const struct symbol *function);

#define DECODE_PARTS_MAX 8

/*
 * A function or part of one, and then all other parts that a compiler or BOLT has split it into: a
 * new array of struct symbol. It is empty if the address is 0.
 */
GArray *decode_parts(const struct binary *binary, const struct symbol *function);

/* A function that uses the string constant which ends so. Its address may be 0. Scans all code. */
struct symbol decode_user_of(const struct binary *binary, const char *ending);

/* The operand of 1 or 4 bytes behind the first match of `pattern`: hex digits, or '.' for any. */
bool decode_operand(const struct binary *binary, const struct symbol *function, const char *pattern,
		    size_t bytes, u32 *operand);

/* Whether it has an atomic compare-and-exchange of 32 bits. */
bool decode_has_compare_exchange(const struct binary *binary, const struct symbol *function);

/* The thread-local variable that a short accessor reads first. `got_pair` is a file address. */
bool decode_tls_variable(const struct binary *binary, const struct symbol *function,
			 struct tls_variable *variable);
