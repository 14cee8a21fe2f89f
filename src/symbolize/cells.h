/* Reads the source of a notebook's cell, which is in no file, from its interpreter's memory. */
#pragma once

#include "process/table.h"

/* Whether any language has cells with such a path. */
bool cells_have_path(const char *path);

/*
 * The caller frees both strings. They are NULL if the process has no such cell, or it has more than
 * `bytes_max`, or it changed while it was read.
 */
struct notebook_cell cells_read(const struct process *process, const char *path, size_t bytes_max);
