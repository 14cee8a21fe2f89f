#include "base/file/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file/atomic_file.h"
#include "base/file/handle.h"
#include "base/procfs.h"

#define LINKS_MAX 40 /* the kernel's MAXSYMLINKS */
#define HANDLE_FLAGS (O_PATH | O_CLOEXEC)

struct path_walk {
	struct safe_path *resolved;
	enum safe_path_use use;
	int root;
	GQueue names; /* the path components that remain */
	unsigned int links;
	/* The first symlink that another user controls, and that user. */
	char *foreign_link;
	uid_t foreign_uid;
};

/* In a user namespace the real root appears as the overflow uid, unless that uid is mapped. */
static bool is_root(uid_t uid)
{
	if (!uid || uid != procfs_read_number("/proc/sys/kernel/overflowuid", 0))
		return !uid;

	g_autofree char *map = procfs_read_file("/proc/self/uid_map");

	/* Each line has the first id inside the namespace, the first outside, and a count. */
	for (char *at = map; at && at[strspn(at, " \n")];) {
		uint64_t numbers[3];

		for (int index = 0; index < 3; index++)
			numbers[index] = strtoull(at, &at, 10);
		if (!numbers[2] || (uid >= numbers[0] && uid - numbers[0] < numbers[2]))
			return false;
	}
	return map;
}

static bool is_trusted(const struct safe_path *resolved, uid_t uid)
{
	return is_root(uid) || uid == (resolved->user ? resolved->user->uid : geteuid());
}

static bool refuse(struct safe_path *resolved, const char *what, const char *name,
		   const char *remedy)
{
	resolved->refusal = g_strdup_printf("%s is %s\n%s", name, what, remedy);
	errno = EACCES;
	return false;
}

static bool refuse_link(struct safe_path *resolved, const char *name)
{
	return refuse(resolved, "a symbolic link that another user controls", name,
		      "Remove it, or give the path that it leads to.");
}

/* Takes ownership of `fd`, which may be -1. */
static bool enter_folder(struct safe_path *resolved, int fd)
{
	if (fd < 0)
		return false;
	handle_close(&resolved->folder);
	resolved->folder = fd;
	return fstat(fd, &resolved->folder_status) == 0;
}

/* Puts the components of `path` in front of the remaining ones. */
static bool push_path(struct path_walk *walk, const char *path)
{
	g_auto(GStrv) names = g_strsplit(path, "/", -1);

	if (g_str_has_suffix(path, "/"))
		g_queue_push_head(&walk->names, g_strdup("."));
	for (guint index = g_strv_length(names); index--;)
		if (*names[index])
			g_queue_push_head(&walk->names, g_strdup(names[index]));
	errno = ENOENT;
	return *path == '/' ? enter_folder(walk->resolved, fcntl(walk->root, F_DUPFD_CLOEXEC, 0))
			    : *path;
}

/* The check of fs.protected_symlinks. That sysctl may be off, and readlink() bypasses it. */
static bool is_foreign_in_sticky_folder(const struct safe_path *resolved, const struct stat *file)
{
	const struct stat *folder = &resolved->folder_status;

	return folder->st_mode & S_IWOTH && folder->st_mode & S_ISVTX &&
	       !is_trusted(resolved, file->st_uid) && file->st_uid != folder->st_uid;
}

/* Anyone who can write to a directory can rename or hard-link a root-owned symlink into it. */
static bool may_be_relinked(const struct stat *folder, const struct stat *link, mode_t writers)
{
	return !link->st_uid && folder->st_mode & writers &&
	       (!(folder->st_mode & S_ISVTX) || link->st_nlink > 1);
}

static bool check_link(struct path_walk *walk, const char *name, const struct stat *link)
{
	struct safe_path *resolved = walk->resolved;
	const struct stat *folder = &resolved->folder_status;
	uid_t controller = is_trusted(resolved, link->st_uid) ? folder->st_uid : link->st_uid;
	bool is_last = !walk->names.length;

	if (is_foreign_in_sticky_folder(resolved, link))
		return refuse_link(resolved, name);
	if (geteuid())
		return true;
	if (may_be_relinked(folder, link, S_IWOTH))
		return refuse_link(resolved, name);
	if (is_last && folder->st_gid && may_be_relinked(folder, link, S_IWGRP))
		return refuse(
			resolved,
			"a symbolic link in a folder that a group other than root's may write to",
			name, "Give the path that it leads to, or run chmod g-w on the folder.");
	if (is_trusted(resolved, controller))
		return true;
	if (is_last || folder->st_mode & S_IWOTH ||
	    (walk->foreign_link && walk->foreign_uid != controller))
		return refuse_link(resolved, name);
	walk->foreign_link = walk->foreign_link ?: g_strdup(name);
	walk->foreign_uid = controller;
	return true;
}

static bool push_link(struct path_walk *walk, int link)
{
	char text[PATH_MAX];
	ssize_t size = readlinkat(link, "", text, sizeof(text) - 1);

	if (size < 0)
		return false;
	text[size] = '\0';
	return push_path(walk, text);
}

/* A magic link in /proc may lead where its text does not: to a pipe, or another mount namespace. */
static bool follow_proc_link(struct path_walk *walk, const char *name, int link)
{
	struct safe_path *resolved = walk->resolved;
	int fd = openat(resolved->folder, name, HANDLE_FLAGS);

	if (fd < 0)
		return false;
	if (walk->names.length) {
		/* Absolute symlinks in a container must resolve against its root, not ours. */
		if (g_str_equal(name, "root") && dup3(fd, walk->root, O_CLOEXEC) < 0) {
			close(fd);
			return false;
		}
		return enter_folder(resolved, fd);
	}
	if (fstat(fd, &resolved->status) == 0 && !S_ISREG(resolved->status.st_mode)) {
		resolved->handle = fd;
		return true;
	}
	close(fd);
	return push_link(walk, link);
}

static bool follow_link(struct path_walk *walk, const char *name, int link,
			const struct stat *status)
{
	struct statfs system;

	if (++walk->links > LINKS_MAX) {
		errno = ELOOP;
		return false;
	}
	if (fstatfs(link, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
		return follow_proc_link(walk, name, link);
	if (!check_link(walk, name, status))
		return false;
	/* A dangling symlink is not followed: the link itself gets replaced. */
	if (!walk->names.length && faccessat(walk->resolved->folder, name, F_OK, AT_EACCESS) < 0 &&
	    errno == ENOENT)
		return true;
	return push_link(walk, link);
}

static bool is_at_root(const struct path_walk *walk)
{
	const struct stat *folder = &walk->resolved->folder_status;
	struct stat root;

	return fstat(walk->root, &root) == 0 && root.st_dev == folder->st_dev &&
	       root.st_ino == folder->st_ino;
}

static bool resolve_component(struct path_walk *walk, const char *name)
{
	struct safe_path *resolved = walk->resolved;
	bool is_last = !walk->names.length;
	struct stat status;
	int fd = -1;

	if (is_last && walk->use == SAFE_PATH_FOLDER)
		return true;
	if (g_str_equal(name, "..") && is_at_root(walk))
		name = ".";
	/* With O_PATH, only O_DIRECTORY triggers an automount. */
	if (!is_last) {
		fd = openat(resolved->folder, name, HANDLE_FLAGS | O_NOFOLLOW | O_DIRECTORY);
		if (fd >= 0 || errno != ENOTDIR)
			return enter_folder(resolved, fd);
	}
	fd = openat(resolved->folder, name, HANDLE_FLAGS | O_NOFOLLOW);
	if (fd < 0)
		return is_last && errno == ENOENT;

	bool succeeded = fstat(fd, &status) == 0;

	if (succeeded && S_ISLNK(status.st_mode)) {
		succeeded = follow_link(walk, name, fd, &status);
	} else if (succeeded && is_last) {
		resolved->handle = fd;
		resolved->status = status;
		return true;
	} else if (succeeded) {
		errno = ENOTDIR;
		succeeded = false;
	}
	handle_close(&fd);
	return succeeded;
}

/* Without fs.protected_hardlinks, any user can hard-link root's files into their directory. */
static bool may_be_hard_link(const struct safe_path *resolved)
{
	const struct stat *folder = &resolved->folder_status;
	bool is_shared = folder->st_mode & (S_IWGRP | S_IWOTH);

	if (procfs_read_number("/proc/sys/fs/protected_hardlinks", 0))
		return false;
	/* If another user can also unlink entries here, st_nlink proves nothing. */
	if (!is_trusted(resolved, folder->st_uid) || (is_shared && !(folder->st_mode & S_ISVTX)))
		return resolved->status.st_uid != folder->st_uid || !folder->st_uid;
	return is_shared && resolved->status.st_nlink > 1;
}

static bool check_last_component(const struct path_walk *walk, const char *name)
{
	struct safe_path *resolved = walk->resolved;

	if (walk->foreign_link && resolved->folder_status.st_uid != walk->foreign_uid)
		return refuse_link(resolved, walk->foreign_link);
	if (resolved->handle < 0 || geteuid())
		return true;
	if (S_ISFIFO(resolved->status.st_mode) &&
	    is_foreign_in_sticky_folder(resolved, &resolved->status))
		return refuse(resolved, "another user's FIFO in a shared folder", name,
			      "Remove it, or choose another name.");
	if (walk->use == SAFE_PATH_READ && !resolved->user && may_be_hard_link(resolved))
		return refuse(resolved, "in a folder where another user could have linked it", name,
			      "Move it to a folder that only root may change.");
	return true;
}

static bool resolve(struct safe_path *resolved, const char *path, enum safe_path_use use)
{
	struct path_walk walk = { resolved, use, open("/", HANDLE_FLAGS) };
	g_autofree char *name = NULL;
	bool found = walk.root >= 0 &&
		     (*path == '/' || enter_folder(resolved, open(".", HANDLE_FLAGS))) &&
		     push_path(&walk, path);

	while (found && walk.names.length) {
		g_free(name);
		name = g_queue_pop_head(&walk.names);
		found = resolve_component(&walk, name);
	}
	if (found)
		found = check_last_component(&walk, name);

	int code = errno;

	if (found)
		resolved->path = g_strdup_printf("/proc/self/fd/%d/%s", resolved->folder, name);
	g_queue_clear_full(&walk.names, g_free);
	g_free(walk.foreign_link);
	handle_close(&walk.root);
	errno = code;
	return found;
}

/* Whether `resolved->user` may use the file. The calling thread must be in user_enter(). */
static bool rights_suffice(const struct safe_path *resolved, enum safe_path_use use)
{
	g_autofree char *found = g_strdup_printf("/proc/self/fd/%d", resolved->handle);
	bool is_regular = resolved->handle >= 0 && S_ISREG(resolved->status.st_mode);

	if (use == SAFE_PATH_READ)
		return resolved->handle < 0 || faccessat(AT_FDCWD, found, R_OK, AT_EACCESS) == 0;
	if (resolved->handle >= 0 && resolved->status.st_uid != resolved->user->uid &&
	    (faccessat(AT_FDCWD, found, W_OK, AT_EACCESS) < 0 ||
	     (is_regular && resolved->folder_status.st_mode & S_ISVTX)))
		return false;
	if (resolved->handle >= 0 && !is_regular)
		return true;

	struct atomic_file trial = atomic_file_begin(resolved->path, 0);

	atomic_file_end(&trial);
	return trial.fd >= 0 || (errno != EACCES && errno != EPERM);
}

bool safe_path_find(struct safe_path *resolved, const char *path, enum safe_path_use use,
		    const struct user *sudo_user)
{
	struct user_scope scope;

	*resolved = (struct safe_path)SAFE_PATH_INIT;
	if (sudo_user && user_enter(sudo_user, &scope)) {
		resolved->user = sudo_user;

		bool found = resolve(resolved, path, use);
		bool is_final = found ? rights_suffice(resolved, use)
				      : errno != EACCES || resolved->refusal;

		user_leave(&scope);
		if (is_final)
			return found;
		safe_path_clear(resolved);
	}
	return resolve(resolved, path, use);
}

int safe_path_open(const struct safe_path *resolved, int flags)
{
	struct user_scope scope;

	if (!user_enter(resolved->user, &scope))
		return -1;

	int fd = handle_reopen(resolved->handle, flags);

	user_leave(&scope);
	return fd;
}

void safe_path_clear(struct safe_path *resolved)
{
	int code = errno;

	handle_close(&resolved->folder);
	handle_close(&resolved->handle);
	g_free(resolved->path);
	g_free(resolved->refusal);
	*resolved = (struct safe_path)SAFE_PATH_INIT;
	errno = code;
}

bool safe_path_is_private(int root, const char *path, uid_t uid, bool may_be_sticky)
{
	g_auto(GStrv) names = g_strsplit(path, "/", -1);
	int fd = *path == '/' ? fcntl(root, F_DUPFD_CLOEXEC, 0) : -1;
	bool is_private = false;

	for (char **name = names + 1; fd >= 0; name++) {
		struct stat status;
		int parent = fd;

		/* In a sticky directory, other users cannot replace our entries. */
		is_private = fstat(fd, &status) == 0 && !S_ISLNK(status.st_mode) &&
			     (is_root(status.st_uid) || status.st_uid == uid) &&
			     (!(status.st_mode & (S_IWGRP | S_IWOTH)) ||
			      ((*name || may_be_sticky) && status.st_mode & S_ISVTX));
		fd = is_private && *name
			     ? openat(parent, **name ? *name : ".", HANDLE_FLAGS | O_NOFOLLOW)
			     : -1;
		is_private &= !*name;
		close(parent);
	}
	return is_private;
}
