/*
 * Explains what becomes of the command after "--", where that is not what the user's shell would
 * make of it: sudo resets PATH, and a script may be no program. It never changes what is run.
 */
#pragma once

#include "base/user.h"

struct lookup_advice {
	char *text; /* NULL if there is nothing to say */
	char *command; /* what to type instead; may be NULL */
};

/*
 * `arguments` are transect's own, from the subcommand on, and `command` points into them. Files are
 * looked at with the rights of `user`, which may be NULL.
 */
struct lookup_advice command_lookup_advise(char *const *arguments, char *const *command,
					   const struct user *user);

void lookup_advice_clear(struct lookup_advice *advice);
