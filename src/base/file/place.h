/*
 * Resolves a path that the caller named, so that nobody else can choose where it leads. A target,
 * which under sudo runs as the caller, counts as somebody else wherever root's rights are needed.
 *
 * The path is walked one component at a time, and ends in a folder that stays open, so that a later
 * rename changes nothing. Under sudo the invoking user's rights are used if they suffice, and
 * root's otherwise. Root follows another user's symbolic link only to a folder that is that user's
 * own.
 */
#pragma once

#include <sys/stat.h>

#include "base/user.h"

enum place_use {
	PLACE_READ,
	PLACE_REPLACE, /* the file, by a rename; or write to a FIFO or device */
	PLACE_FOLDER, /* make and remove files beside it; its own name is not looked at */
};

struct place {
	int folder; /* O_PATH */
	char *path; /* of the file, by way of `folder`. Use it only in calls that follow no link */
	int handle; /* O_PATH, of the file as it was found; -1 if there was none */
	struct stat status, folder_status;
	const struct user
		*user; /* whose rights to use it with, by user_enter(); NULL for our own */
	char *refusal; /* after a failure that errno does not explain: a cause and a remedy */
};

#define PLACE_INIT                                                                                 \
	{                                                                                          \
		.folder = -1, .handle = -1                                                         \
	}

/* `sudo_user` may be NULL. Returns false, with errno, on failure. Clear the place either way. */
bool place_find(struct place *place, const char *path, enum place_use use,
		const struct user *sudo_user);

/* Opens the very file that was found, with the place's rights. Returns -1, with errno, on failure.
 */
int place_open(const struct place *place, int flags);

/* Keeps errno. */
void place_clear(struct place *place);

typedef struct place Place;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)

/*
 * Whether only root and the user `uid` can change what an absolute path leads to inside the folder
 * `root`, or change that file or folder itself. A path with a symbolic link in it is not accepted.
 * With `may_be_sticky`, it may end in a folder such as /tmp, to which others can only add.
 */
bool place_is_private(int root, const char *path, uid_t uid, bool may_be_sticky);
