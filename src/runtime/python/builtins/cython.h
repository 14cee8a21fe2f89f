/* The names that functions of a Cython module have in its source. */
#pragma once

#include "elf/functions.h"

/* "cy.Cart.total" for "__pyx_pw_2cy_4Cart_3total": a new string, or NULL for any other symbol. */
char *cython_demangle(const char *symbol);

/* A PyMethodDef's name without the prefix that marks one specialisation of a fused function. */
const char *cython_unfused(const char *name);

struct cython_module {
	const struct binary *binary;
	const struct functions *functions;
	const char *name; /* without its package */
	u64 decoded_bytes; /* limits the work on one file */
};

/*
 * A PyMethodDef that is in no table lacks its module and class, but the function has its full name
 * for tracebacks. Returns a copy of that, or NULL.
 */
char *cython_traceback_name(struct cython_module *module, u64 function, const char *method);
