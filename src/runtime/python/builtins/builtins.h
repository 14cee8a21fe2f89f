/* The names by which scripts call the C functions of CPython and of extension modules. */
#pragma once

#include "elf/table_names/table_names.h"

/* See runtime_type.read_builtins. */
struct table_names *python_read_builtins(const struct binary *binary, const char *in_library);
