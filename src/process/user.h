/* The user who ran transect through sudo, on whose behalf commands run and files are written. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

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

/* NULL unless we are root by way of sudo from another user. */
struct user *user_from_sudo(void);
void user_free(struct user *user);

/* Makes this process the user's for good. Returns false, with errno, on failure. */
bool user_become(const struct user *user);
