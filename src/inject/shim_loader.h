/* Injects the shim into a running process by remote calls, and makes it open a session. */
#pragma once

#include "inject/shim_config.h"
#include "inject/shim_server.h"
#include "process/modules.h"

/* The mapped file that is identical to this build's shim, or NULL. `modules` owns it. */
const struct mapped_module *inject_find_shim(const struct module_list *modules);

/*
 * Waits a while for an interpreter that is still starting. By the time this returns true, any hello
 * from the process is queued at the shim server.
 */
bool inject_attach(const struct module_list *modules, const struct shim_options *options,
		   struct shim_server *shim_server, GError **error);

/* For `alloc`: makes the shim hook the files that were loaded since. Failures are ignored. */
void inject_attach_again(pid_t pid, const struct shim_options *options,
			 struct shim_server *shim_server);

/*
 * For a runtime with `needs_hook_request`: makes each thread request the hooks, until the shared
 * memory shows that they are installed. Warns if a thread could not be reached.
 */
void inject_request_hooks(pid_t pid, const struct shared_memory *shm);

/* `code` is the errno in the process's hello, or 0 if no hello came. */
void inject_explain_refusal(pid_t pid, int code, GError **error);
