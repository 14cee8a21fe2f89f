#include "recording/store/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

static sqlite3_vfs *unix_vfs;

/* Global, because xSetSystemCall() passes no context to the replacement. */
static struct {
	char *path;
	int fd; /* until SQLite takes it */
	uid_t owner;
} guarded = { .fd = -1 };

static int open_database(int flags)
{
	int fd = guarded.fd >= 0 ? guarded.fd : open(guarded.path, flags | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;

	guarded.fd = -1;
	guarded.owner = fd >= 0 && fstat(fd, &status) == 0 ? status.st_uid : 0;
	return fd;
}

static int open_old_journal(const char *path)
{
	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
		       (!status.st_uid || status.st_uid == guarded.owner)))
		return fd;
	close(fd);
	errno = EACCES;
	return -1;
}

static int guarded_open(const char *path, int flags, int mode)
{
	if (!guarded.path || !g_str_has_prefix(path, guarded.path))
		return open(path, flags, mode);
	if (g_str_equal(path, guarded.path))
		return open_database(flags);
	if (!(flags & O_CREAT))
		return open_old_journal(path);
	/* SQLite has played back a hot journal by now. */
	if (g_str_has_suffix(path, "-journal"))
		unlink(path);
	return open(path, flags | O_EXCL, mode);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
		     int *actual_flags)
{
	if (!(flags & SQLITE_OPEN_SUPER_JOURNAL))
		return unix_vfs->xOpen(unix_vfs, name, file, flags, actual_flags);
	file->pMethods = NULL;
	return SQLITE_CANTOPEN;
}

/* The guarded path may be /proc/self/fd/N/NAME, which pins its folder and must not be resolved. */
static int full_path(sqlite3_vfs *vfs, const char *path, int size, char *full)
{
	if (g_strcmp0(path, guarded.path) != 0)
		return unix_vfs->xFullPathname(unix_vfs, path, size, full);
	return g_strlcpy(full, path, size) < (size_t)size ? SQLITE_OK : SQLITE_CANTOPEN;
}

static bool register_vfs(void)
{
	static sqlite3_vfs vfs;

	if (vfs.zName)
		return true;
	unix_vfs = sqlite3_vfs_find("unix");
	if (!unix_vfs || unix_vfs->xSetSystemCall(unix_vfs, "open",
						  (sqlite3_syscall_ptr)guarded_open) != SQLITE_OK)
		return false;
	vfs = *unix_vfs;
	vfs.zName = "transect";
	vfs.xOpen = open_file;
	vfs.xFullPathname = full_path;
	return sqlite3_vfs_register(&vfs, true) == SQLITE_OK;
}

bool store_file_guard(const char *path, int fd)
{
	if (guarded.fd >= 0)
		close(guarded.fd);
	g_free(guarded.path);
	guarded.path = g_strdup(path);
	guarded.fd = fd;
	return register_vfs();
}
