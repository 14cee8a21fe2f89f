/* Builds the shim's settings, and the environment that preloads it into a launched command. */
#pragma once

#include "inject/shim_options.h"

/* Fills in the rest of the options, and starts their clock. `options->target` is not looked at. */
bool shim_config_prepare(struct shim_options *options, bool needs_shim, GError **error);

/* The variables that make a command load the shim, as "NAME=VALUE". The caller frees them. */
char **shim_config_variables(const struct shim_options *options);

/* The settings for one process, with -L's threads; in its own pid namespace if `own_ids`. */
struct shim_settings shim_config_for(const struct shim_options *options, pid_t pid, bool own_ids);
