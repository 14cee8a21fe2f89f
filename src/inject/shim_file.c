#include "inject/shim_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "abi/shim.h"
#include "base/file/atomic_file.h"
#include "base/file/handle.h"
#include "base/file/safe_path.h"
#include "base/privilege.h"
#include "base/procfs.h"

#define DIGEST_DIGITS 12

extern const unsigned char shim_imports[], shim_preload[], shim_musl[];
extern const unsigned long shim_imports_size, shim_preload_size, shim_musl_size;

bool shim_file_write(int fd, bool for_musl)
{
	size_t size = for_musl ? shim_musl_size : shim_imports_size;

	return pwrite(fd, for_musl ? shim_musl : shim_imports, size, 0) == (ssize_t)size;
}

static bool has_contents(int fd, const unsigned char *shim_bytes, size_t shim_size)
{
	g_autofree void *bytes = g_malloc(shim_size + 1);

	return pread(fd, bytes, shim_size + 1, 0) == (ssize_t)shim_size &&
	       memcmp(bytes, shim_bytes, shim_size) == 0;
}

bool shim_file_matches(int fd)
{
	return has_contents(fd, shim_imports, shim_imports_size) ||
	       has_contents(fd, shim_musl, shim_musl_size);
}

bool shim_file_is_safe_for(pid_t pid, const char *path)
{
	struct procfs_identity identity;
	AUTO_CLOSE int root = handle_in_root_of(pid, "/");
	/* An account that may ptrace other users' processes in its own right is as good as root. */
	bool is_trusted =
		root >= 0 && procfs_identify(pid, &identity) &&
		(safe_path_is_private(root, path, identity.uid, false) ||
		 (!privilege_is_confined() && safe_path_is_private(root, path, geteuid(), false)));
	AUTO_CLOSE int fd =
		is_trusted ? handle_reopen_regular(handle_inside(root, path), &(struct stat){ 0 })
			   : -1;

	return fd >= 0 && shim_file_matches(fd);
}

static bool is_private(const char *path, bool may_be_sticky)
{
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);

	return root >= 0 && safe_path_is_private(root, path, geteuid(), may_be_sticky);
}

/*
 * Everyone may enter the folder. Nobody else may be able to write to it or to a folder above it:
 * whoever could would run code in transect's targets.
 */
static bool make_folder(const char *path)
{
	g_autofree char *parent = g_path_get_dirname(path);
	struct statvfs system;
	struct stat status;

	if (!is_private(parent, true)) {
		errno = EACCES;
		return false;
	}
	if (mkdir(path, 0755) == 0)
		chmod(path, 0755);
	else if (errno != EEXIST)
		return false;

	bool is_good = lstat(path, &status) == 0 && statvfs(path, &system) == 0 &&
		       S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
		       is_private(path, false) && !(system.f_flag & ST_NOEXEC);

	errno = EACCES;
	return is_good;
}

/* Writes atomically: another transect may do the same, and a process may have the file mapped. */
static bool ensure_file(const char *path, const unsigned char *shim_bytes, size_t shim_size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	bool is_there =
		fd >= 0 && is_private(path, false) && has_contents(fd, shim_bytes, shim_size);

	if (is_there)
		return true;

	struct atomic_file file = atomic_file_begin(path, 0644);

	/* The errno for a short write. */
	if (file.fd >= 0)
		errno = ENOSPC;
	is_there = file.fd >= 0 && write(file.fd, shim_bytes, shim_size) == (ssize_t)shim_size &&
		   fchmod(file.fd, 0644) == 0 && atomic_file_commit(&file);
	atomic_file_end(&file);
	return is_there;
}

static char *without_links(const char *folder, const char *name)
{
	g_autofree char *real = realpath(folder, NULL);

	return g_build_filename(real ?: folder, name, NULL);
}

char *shim_file_provide(bool replaces_malloc, GError **error)
{
	const unsigned char *shim_bytes = replaces_malloc ? shim_preload : shim_imports;
	size_t shim_size = replaces_malloc ? shim_preload_size : shim_imports_size;
	g_autofree char *digest =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, shim_bytes, shim_size);
	g_autofree char *personal =
		without_links(geteuid() ? g_get_user_cache_dir() : "/var/cache", "transect");
	g_autofree char *name = g_strdup_printf("transect-%u", geteuid());
	g_autofree char *temporary = without_links(g_get_tmp_dir(), name);
	/* TMPDIR may be writable by all without being sticky, as a Kubernetes emptyDir is. */
	g_autofree char *persistent = without_links("/var/tmp", name),
			*shared = without_links("/dev/shm", name);
	const char *const caches[] = { personal, temporary, persistent, shared };

	for (size_t index = 0; index < G_N_ELEMENTS(caches); index++) {
		g_autofree char *folder =
			g_strdup_printf("%s/shim-%.*s", caches[index], DIGEST_DIGITS, digest);
		g_autofree char *path = g_build_filename(folder, SHIM_FILE_NAME, NULL);

		/* Neither LD_PRELOAD nor an interpreter's options variable can quote a path. */
		errno = EINVAL;
		if (g_path_is_absolute(path) && !strpbrk(path, " \t\n:$") &&
		    make_folder(caches[index]) && make_folder(folder) &&
		    ensure_file(path, shim_bytes, shim_size))
			return g_steal_pointer(&path);
	}
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
		    "cannot keep the shim in %s or %s: %s\n"
		    "Set TMPDIR to a folder that may be written, whose programs may be run, and "
		    "that no other user controls.",
		    caches[0], caches[1], g_strerror(errno));
	return NULL;
}
