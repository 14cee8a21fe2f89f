/* The user who ran transect through sudo. Commands run, and files are written, as that user. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/capabilities.h"

struct user {
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	int group_count;
	/* NULL if the user database does not know the id. */
	char *name;
	char *home;
	char *shell;
};

/* Fails if we are root through sudo, but SUDO_UID and SUDO_GID do not identify a user. */
bool user_check_sudo(GError **error);

/* Returns NULL unless another user made us root through sudo. Free it with user_free(). */
struct user *user_from_sudo(void);
void user_free(struct user *user);

/* Switches the process's ids and environment to the user's permanently. Fails with errno set. */
bool user_become(const struct user *user);

/* The state that user_leave() restores. */
struct user_scope {
	bool is_entered;
	struct capabilities capabilities;
	gid_t *groups;
	int group_count, dumpable, death_signal;
};

/*
 * Gives the calling thread the user's fsuid, fsgid and groups, and no effective capabilities, until
 * user_leave(). Does nothing if `user` is NULL. On failure it returns false, with errno set and
 * nothing changed.
 */
bool user_enter(const struct user *user, struct user_scope *scope);

/* Preserves errno. */
void user_leave(struct user_scope *scope);
