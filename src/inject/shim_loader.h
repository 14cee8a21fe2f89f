/* Loads the shim into a running process, and has it open a session. */
#pragma once

#include "inject/shim_options.h"
#include "inject/shim_server.h"
#include "process/modules.h"

/* The file that is this very build of the shim, or NULL. */
const struct mapped_module *inject_find_shim(const struct module_list *modules);

/*
 * Waits a while for an interpreter that is still starting. The process's greeting is at the doorway
 * by the time this returns.
 */
bool inject_attach(const struct module_list *modules, const struct shim_options *options,
		   struct shim_server *shim_server, GError **error);

/* For alloc: has the shim hook the files that were loaded since. */
void inject_attach_again(pid_t pid, const struct shim_options *options,
			 struct shim_server *shim_server);

/*
 * For a runtime with `needs_hook_request`: has one thread after another ask for the hooks, until
 * the shared memory says that they are on.
 */
void inject_request_hooks(pid_t pid, const struct shared_memory *shm);

/* `code` is the failure in its greeting, or 0 if none came. */
void inject_explain_refusal(pid_t pid, int code, GError **error);
