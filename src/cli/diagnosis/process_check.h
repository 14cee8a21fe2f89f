/*
 * What a capture would say of a running process, found beforehand for `transect doctor`. Each
 * function returns NULL if all is well, or else a cause and a remedy on a line each, which the
 * caller frees.
 */
#pragma once

#include "process/modules.h"
#include "runtime/unread.h"

/* The runtime that it has loaded and that transect has no walker for, or NULL. */
const struct unread_runtime *process_check_find_unread(const struct module_list *modules);
char *process_check_unread(const struct module_list *modules, const struct unread_runtime *runtime);

/* Its runtime must have `hidden_threads`. */
char *process_check_hidden_threads(const struct module_list *modules);

/* Whether it does its work itself. Takes a moment if it has descendants. */
char *process_check_descendants(pid_t pid);
