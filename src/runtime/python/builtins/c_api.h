/*
 * The functions of CPython's C API that are the same as a built-in.
 *
 * Many built-ins only jump to one of these, and the interpreter calls some in place of the
 * built-in. Any module can jump to them too, so jumps alone do not prove whose work they do.
 */
#pragma once

#include "elf/table_names/table_names.h"

extern const struct exported_name python_api_functions[];
