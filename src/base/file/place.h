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

enum place_use {
	PLACE_READ,
	PLACE_REPLACE, /* replace the file by a rename, or write to a FIFO or device */
	PLACE_FOLDER, /* create and remove files beside it; the last component is not looked up */
};

struct place {
	int folder; /* an O_PATH descriptor for the file's directory */
	char *path; /* /proc/self/fd/`folder`/NAME; only for calls that follow no symlink */
	int handle; /* an O_PATH descriptor for the file as found; -1 if it did not exist */
	struct stat status, folder_status;
	/* The user to access the file as, with user_enter(); NULL for our own rights. */
	const struct user *user;
	char *refusal; /* the cause and remedy of a failure that errno does not explain */
};

#define PLACE_INIT                                                                                 \
	{                                                                                          \
		.folder = -1, .handle = -1                                                         \
	}

/* `sudo_user` may be NULL. Fails with errno set. Call place_clear() in either case. */
bool place_find(struct place *place, const char *path, enum place_use use,
		const struct user *sudo_user);

/* Opens the file that place_find() found, as `place->user`. Returns -1, with errno set, if not. */
int place_open(const struct place *place, int flags);

/* Preserves errno. */
void place_clear(struct place *place);

typedef struct place Place;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)

/*
 * Whether only root and the user `uid` can change what the absolute `path` resolves to under the
 * directory `root`, or modify that file or directory. A path that contains a symlink is rejected.
 * With `may_be_sticky`, it may end in a sticky directory such as /tmp, to which others can only
 * add.
 */
bool place_is_private(int root, const char *path, uid_t uid, bool may_be_sticky);
