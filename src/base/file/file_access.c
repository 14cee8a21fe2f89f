#include "base/file/file_access.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/clock.h"
#include "base/file/handle.h"
#include "base/file/mount_namespace.h"
#include "base/procfs.h"

#define READING_CAPABILITIES (CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH))
/* A process's start time and a file's mtime are both accurate only to a clock tick. */
#define CHANGE_SLACK_NS (20 * (int64_t)NS_PER_MS)

struct file_access {
	int root;
	uid_t uid;
	gid_t gid;
	GArray *groups;
	uint32_t capabilities;
	int64_t started_unix_ns;
	struct mount_namespace *mounts;
};

/* Parses the line of /proc/PID/status that begins with `start` into a new array of uint32_t. */
static GArray *status_numbers(const char *status, const char *start, int base)
{
	GArray *numbers = g_array_new(false, false, sizeof(uint32_t));
	const char *line = strstr(status, start);
	g_autofree char *text =
		line ? g_strndup(line + strlen(start), strcspn(line + strlen(start), "\n")) : NULL;

	for (char *at = text, *end; at; at = end) {
		uint32_t number = strtoull(at, &end, base);

		if (end == at)
			break;
		g_array_append_val(numbers, number);
	}
	return numbers;
}

static bool all_ids_equal(const char *status, const char *start, uint32_t id)
{
	g_autoptr(GArray) ids = status_numbers(status, start, 10);

	for (guint index = 0; index < ids->len; index++)
		if (g_array_index(ids, uint32_t, index) != id)
			return false;
	return ids->len;
}

static void read_credentials(struct file_access *access, int folder, const char *status)
{
	g_autoptr(GArray) capabilities = status_numbers(status, "\nCapEff:", 16);
	struct stat theirs, ours;

	access->groups = status_numbers(status, "\nGroups:", 10);
	/* Capabilities in another user namespace cover fewer files than ours would. */
	if (!access->uid && capabilities->len && fstatat(folder, "ns/user", &theirs, 0) == 0 &&
	    stat("/proc/self/ns/user", &ours) == 0 && theirs.st_ino == ours.st_ino)
		access->capabilities =
			g_array_index(capabilities, uint32_t, 0) & READING_CAPABILITIES;
}

struct file_access *file_access_new(pid_t pid, uid_t uid, gid_t gid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d", procfs_live_thread(pid));
	AUTO_CLOSE int folder = open(path, O_PATH | O_CLOEXEC);
	g_autofree char *status_path = g_strdup_printf("/proc/self/fd/%d/status", folder);
	g_autofree char *status = NULL;
	struct procfs_identity identity;

	if (folder < 0)
		return NULL;

	struct file_access *access = g_atomic_rc_box_new(struct file_access);

	*access = (struct file_access){ .root = openat(folder, "root", O_PATH | O_CLOEXEC),
					.uid = uid,
					.gid = gid,
					.mounts = mount_namespace_hold(folder) };
	if (access->root >= 0 && access->mounts && procfs_identify(pid, &identity) &&
	    g_file_get_contents(status_path, &status, NULL, NULL) &&
	    all_ids_equal(status, "\nUid:", uid) && all_ids_equal(status, "\nGid:", gid)) {
		access->started_unix_ns = identity.started_unix_ns;
		read_credentials(access, folder, status);
	} else {
		g_clear_pointer(&access, file_access_unref);
	}
	return access;
}

struct file_access *file_access_ref(struct file_access *access)
{
	return g_atomic_rc_box_acquire(access);
}

static void clear_access(void *pointer)
{
	struct file_access *access = pointer;

	handle_close(&access->root);
	mount_namespace_release(access->mounts);
	g_clear_pointer(&access->groups, g_array_unref);
}

void file_access_unref(struct file_access *access)
{
	if (access)
		g_atomic_rc_box_release_full(access, clear_access);
}

/* Gives the calling thread alone these credentials. libc's setgroups() would change all threads. */
static bool assume_credentials(const struct file_access *access, bool outlived)
{
	capabilities_use(UINT64_MAX);

	bool has_groups = syscall(SYS_setgroups, access->groups->len, access->groups->data) == 0;

	setfsgid(access->gid);
	setfsuid(access->uid);
	/* setfsuid() and setfsgid() report no errors, but return the current id. */
	return (has_groups || access->uid == getuid()) && (uid_t)setfsuid(-1) == access->uid &&
	       (gid_t)setfsgid(-1) == access->gid &&
	       capabilities_use(outlived ? 0 : access->capabilities);
}

static int open_inside(const struct file_access *access, const char *path, struct stat *status)
{
	int handle = handle_inside(access->root, path);
	struct statfs file_system;

	/* The contents of procfs and sysfs depend on the reader, and are never source code. */
	if (handle >= 0 &&
	    (fstatfs(handle, &file_system) < 0 || file_system.f_type == PROC_SUPER_MAGIC ||
	     file_system.f_type == SYSFS_MAGIC)) {
		close(handle);
		return -1;
	}
	return handle_reopen_regular(handle, status);
}

char *file_access_read(const struct file_access *access, bool outlived, const char *path,
		       size_t max_bytes, bool *changed)
{
	struct stat status;
	AUTO_CLOSE int fd =
		assume_credentials(access, outlived) ? open_inside(access, path, &status) : -1;

	if (fd < 0)
		return NULL;

	size_t size = status.st_size;
	g_autofree char *text = size && size <= max_bytes ? g_malloc0(size + 1) : NULL;
	bool whole = text && read(fd, text, size) == (ssize_t)size && strlen(text) == size;

	*changed = (double)status.st_mtim.tv_sec * NS_PER_SECOND + (double)status.st_mtim.tv_nsec >
		   (double)(access->started_unix_ns + CHANGE_SLACK_NS);
	return whole ? g_steal_pointer(&text) : NULL;
}

struct open_request {
	const struct file_access *access;
	const char *path;
	bool has_credentials;
	int fd;
};

static void *open_in_thread(void *pointer)
{
	struct open_request *request = pointer;

	request->has_credentials = assume_credentials(request->access, false);
	if (request->has_credentials)
		request->fd = open_inside(request->access, request->path, &(struct stat){ 0 });
	return NULL;
}

/*
 * Whether the permission bits surely grant `uid` the access `wanted`, S_IROTH or S_IXOTH. Its
 * groups are unknown, so unless it is the owner, both the group's and the others' bit must be set,
 * and the file must have no ACL.
 */
static bool mode_allows(int handle, uid_t uid, mode_t wanted)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", handle);
	struct stat status;

	if (fstat(handle, &status) < 0 || S_ISLNK(status.st_mode))
		return false;
	if (status.st_uid == uid)
		return status.st_mode & wanted << 6;
	return status.st_mode & wanted && status.st_mode & wanted << 3 &&
	       getxattr(path, "system.posix_acl_access", NULL, 0) < 0 &&
	       (errno == ENODATA || errno == ENOTSUP);
}

/*
 * The fallback for when we cannot assume the user's credentials: opens the file only if
 * mode_allows() accepts it and every directory on the way.
 */
static int open_by_modes(int root, uid_t uid, const char *path)
{
	g_auto(GStrv) names = g_strsplit(path, "/", -1);
	int handle = fcntl(root, F_DUPFD_CLOEXEC, 0);
	int depth = 0;

	for (char **name = names; handle >= 0 && *name; name++) {
		int folder = handle;

		if (!**name || g_str_equal(*name, "."))
			continue;
		depth += g_str_equal(*name, "..") ? -1 : 1;
		handle = depth >= 0 && mode_allows(folder, uid, S_IXOTH)
				 ? openat(folder, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
				 : -1;
		close(folder);
	}
	if (handle < 0 || mode_allows(handle, uid, S_IROTH))
		return handle_reopen_regular(handle, &(struct stat){ 0 });
	close(handle);
	return -1;
}

int file_access_open(pid_t pid, uid_t uid, gid_t gid, const char *path)
{
	AUTO_CLOSE int root = pid ? handle_in_root_of(pid, "/") : open("/", O_PATH | O_CLOEXEC);

	if (root < 0)
		return -1;

	g_autoptr(GArray) no_groups = g_array_new(false, false, sizeof(uint32_t));
	struct file_access *of_process = pid ? file_access_new(pid, uid, gid) : NULL;
	struct file_access plain = { root, uid, gid, no_groups };
	struct open_request request = { pid ? of_process : &plain, path, .fd = -1 };

	if (request.access)
		g_thread_join(g_thread_new("access", open_in_thread, &request));
	if (!request.has_credentials)
		request.fd = open_by_modes(root, uid, path);
	file_access_unref(of_process);
	return request.fd;
}
