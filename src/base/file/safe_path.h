/*
 * Resolves a path from the command line so that no other user can redirect it by a symlink or a
 * rename. Under sudo the target runs as the invoking user, so that user counts as "other" wherever
 * root's rights are needed.
 *
 * The path is resolved one component at a time, and its last directory is kept open, so a later
 * rename has no effect. Under sudo the invoking user's rights are used if they suffice, and root's
 * otherwise. Root follows another user's symlink only to a directory that this user owns.
 */
#pragma once

#include <sys/stat.h>

#include "base/user.h"

enum safe_path_use {
	SAFE_PATH_READ,
	SAFE_PATH_REPLACE, /* replace the file by a rename, or write to a FIFO or device */
	SAFE_PATH_FOLDER, /* create and remove files beside it; its own name is not looked up */
};

struct safe_path {
	int folder; /* an O_PATH descriptor for the file's directory */
	char *path; /* /proc/self/fd/`folder`/NAME; only for calls that follow no symlink */
	int handle; /* an O_PATH descriptor for the file as found; -1 if it did not exist */
	struct stat status, folder_status;
	/* The user to access the file as, with user_enter(); NULL for our own rights. */
	const struct user *user;
	char *refusal; /* the cause and remedy of a failure that errno does not explain */
};

#define SAFE_PATH_INIT                                                                             \
	{                                                                                          \
		.folder = -1, .handle = -1                                                         \
	}

/* `sudo_user` may be NULL. Fails with errno set. Call safe_path_clear() in either case. */
bool safe_path_find(struct safe_path *resolved, const char *path, enum safe_path_use use,
		    const struct user *sudo_user);

/*
 * Opens the file that safe_path_find() found, as `resolved->user`. Returns -1, with errno set, if
 * not.
 */
int safe_path_open(const struct safe_path *resolved, int flags);

/* Preserves errno. */
void safe_path_clear(struct safe_path *resolved);

typedef struct safe_path SafePath;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SafePath, safe_path_clear)

/*
 * Whether only root and the user `uid` can change what the absolute `path` resolves to under the
 * directory `root`, or modify that file or directory. A path that contains a symlink is rejected.
 * With `may_be_sticky`, it may end in a sticky directory such as /tmp, to which others can only
 * add.
 */
bool safe_path_is_private(int root, const char *path, uid_t uid, bool may_be_sticky);
