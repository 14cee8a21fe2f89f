/* The user who ran transect through sudo, on whose behalf commands run and files are written. */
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

/* Fails if we are root by way of sudo, and cannot tell for whom. */
bool user_check_sudo(GError **error);

/* NULL unless we are root by way of sudo from another user. */
struct user *user_from_sudo(void);
void user_free(struct user *user);

/* Makes this process the user's for good. Returns false, with errno, on failure. */
bool user_become(const struct user *user);

/* What user_enter() has changed. */
struct user_scope {
	bool is_entered;
	struct capabilities capabilities;
	gid_t *groups;
	int group_count, dumpable, death_signal;
};

/*
 * Gives the calling thread the user's rights to files, and no others, until user_leave(). Does
 * nothing for NULL. Returns false, with errno and with nothing changed, on failure.
 */
bool user_enter(const struct user *user, struct user_scope *scope);

/* Keeps errno. */
void user_leave(struct user_scope *scope);
