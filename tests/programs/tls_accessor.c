/*
 * An interpreter that is linked into an executable reaches its thread-local state in one of several
 * ways, depending on how it was compiled. Succeeds if we decode this program's own accessor
 * rightly.
 */
#include <fcntl.h>

#include "elf/decode.h"

#ifndef LINKAGE
#define LINKAGE
#endif

LINKAGE __thread long before, *volatile current;

long accessor(void);

long accessor(void)
{
	return current[6];
}

int main(void)
{
	struct binary *self = binary_open(open("/proc/self/exe", O_RDONLY));
	struct tls_variable variable;
	struct symbol function;

	before = binary_find_symbol(self, SHT_SYMTAB, "accessor", &function);
	if (!before || !decode_tls_variable(self, &function, &variable) ||
	    variable.model == TLS_GOT_PAIR)
		return 1;

	const char *bias = (const char *)accessor - function.address;
	long offset = variable.model == TLS_FIXED ? variable.offset
						  : *(const long *)(bias + variable.got);

	return (char *)__builtin_thread_pointer() + offset != (char *)&current;
}
