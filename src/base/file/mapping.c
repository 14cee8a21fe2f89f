#include "base/file/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file/file_access.h"
#include "base/file/handle.h"
#include "base/procfs.h"

/* "start-end perms offset major:minor inode   path" */
static bool parse_line(char *line, bool only_code, struct mapping *mapping)
{
	mapping->start = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	mapping->end = strtoull(line + 1, &line, 16);
	if (strnlen(line, 6) < 6 || (only_code && line[3] != 'x'))
		return false;
	mapping->offset = strtoull(line + 6, &line, 16);

	unsigned int major = strtoul(line, &line, 16);

	if (*line != ':')
		return false;
	mapping->device = makedev(major, strtoul(line + 1, &line, 16));
	mapping->inode = strtoull(line, &line, 10);
	line[strcspn(line, "\n")] = '\0';
	mapping->path = line + strspn(line, " ");
	/* Skip a gate page in the kernel's half of the address space: calls to it are emulated. */
	return mapping->start <= INT64_MAX;
}

static bool list(pid_t pid, bool only_code, mapping_callback *callback, void *context)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", procfs_live_thread(pid));
	g_autofree char *root = procfs_root(pid);
	FILE *file = fopen(path, "re");
	char *line = NULL;
	size_t capacity = 0;
	struct mapping mapping;

	if (!file)
		return false;
	while (getline(&line, &capacity, file) > 0) {
		if (parse_line(line, only_code, &mapping)) {
			mapping.path = procfs_strip_root(root, mapping.path);
			callback(&mapping, context);
		}
	}
	free(line);
	fclose(file);
	return true;
}

bool mapping_list(pid_t pid, mapping_callback *callback, void *context)
{
	return list(pid, true, callback, context);
}

bool mapping_list_all(pid_t pid, mapping_callback *callback, void *context)
{
	return list(pid, false, callback, context);
}

void mapping_set_error(pid_t pid, int code, GError **error)
{
	g_set_error(
		error, G_FILE_ERROR, g_file_error_from_errno(code),
		"cannot read the mappings of process %d: %s\nRun transect with sudo, or as root.",
		pid, g_strerror(code));
}

static void clear_if_prefix(const struct mapping *mapping, void *pointer)
{
	const char **prefix = pointer;

	if (*prefix && g_str_has_prefix(mapping->path, *prefix))
		*prefix = NULL;
}

bool mapping_exists(pid_t pid, const char *prefix)
{
	list(pid, false, clear_if_prefix, (void *)&prefix);
	return !prefix;
}

struct code_search {
	uint64_t address;
	bool is_found;
};

static void match_address(const struct mapping *mapping, void *context)
{
	struct code_search *search = context;

	search->is_found |= search->address >= mapping->start && search->address < mapping->end;
}

bool mapping_lacks_code(pid_t pid, uint64_t address)
{
	struct code_search search = { address };

	return mapping_list(pid, match_address, &search) && !search.is_found;
}

char *mapping_link(pid_t pid, uint64_t start, uint64_t end)
{
	return g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, procfs_live_thread(pid),
			       start, end);
}

static int reopen_if_mapped(int handle, const struct mapping *mapping, bool same_device)
{
	struct stat status;

	if (handle < 0)
		return -1;
	if (fstat(handle, &status) == 0 && status.st_ino == mapping->inode &&
	    (!same_device || status.st_dev == mapping->device))
		return handle_reopen_regular(handle, &status);
	close(handle);
	return -1;
}

static int open_range(pid_t pid, const struct mapping *mapping)
{
	g_autofree char *link = mapping_link(pid, mapping->start, mapping->end);

	/* On overlayfs and btrfs, stat() and /proc/PID/maps report different devices. */
	return reopen_if_mapped(open(link, O_PATH | O_CLOEXEC), mapping, false);
}

static void copy_range_if_same_file(const struct mapping *mapping, void *pointer)
{
	struct mapping *wanted = pointer;

	if (mapping->device == wanted->device && mapping->inode == wanted->inode) {
		wanted->start = mapping->start;
		wanted->end = mapping->end;
	}
}

/* With too few descriptors no other way would work, and errno must keep the cause. */
static bool should_try_next(int fd)
{
	return fd < 0 && errno != EMFILE;
}

int mapping_open(pid_t pid, const struct mapping *mapping)
{
	struct mapping moved = *mapping;

	errno = 0;

	/* Try the path first: map_files takes the mmap lock, whose holder we may have preempted. */
	int fd = reopen_if_mapped(handle_cached_in_root_of(pid, mapping->path), mapping, true);

	if (should_try_next(fd))
		fd = open_range(pid, mapping);
	if (should_try_next(fd))
		fd = reopen_if_mapped(handle_in_root_of(pid, mapping->path), mapping, false);
	/* Without root, /proc/PID/exe is the only way to reach a deleted file. */
	if (should_try_next(fd)) {
		g_autofree char *program = g_strdup_printf("/proc/%d/exe", procfs_live_thread(pid));

		fd = reopen_if_mapped(open(program, O_PATH | O_CLOEXEC), mapping, false);
	}
	/* The process may have exited. Device and inode prove that our file is the same one. */
	if (should_try_next(fd))
		fd = reopen_if_mapped(open(mapping->path, O_PATH | O_CLOEXEC), mapping, true);
	/* The file has no path any more, and the range was split, or was another process's. */
	if (should_try_next(fd) && list(pid, false, copy_range_if_same_file, &moved))
		fd = open_range(pid, &moved);
	return fd;
}

int mapping_open_related(pid_t pid, const struct mapping *mapping, const char *path)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d", procfs_live_thread(pid));
	struct procfs_identity identity;
	struct stat owner;
	int handle = -1;

	if (procfs_thread_is_alive(procfs_live_thread(pid)) && procfs_identify(pid, &identity) &&
	    stat(folder, &owner) == 0) {
		handle = handle_in_root_of(pid, path);
	} else if (stat(mapping->path, &owner) == 0 && owner.st_dev == mapping->device &&
		   owner.st_ino == mapping->inode) {
		identity.uid = owner.st_uid;
		pid = 0;
		handle = open(path, O_PATH | O_CLOEXEC);
	}

	/*
	 * Most of these paths do not exist. Check that before file_access_open() starts a thread.
	 */
	if (handle < 0)
		return -1;
	close(handle);
	return file_access_open(pid, identity.uid, owner.st_gid, path);
}

char *mapping_path_at(pid_t pid, uint64_t start, uint64_t end)
{
	g_autofree char *link = mapping_link(pid, start, end);

	return g_file_read_link(link, NULL);
}

bool mapping_is_memory(const char *path)
{
	return !path || g_str_has_prefix(path, "/memfd:") || g_str_has_prefix(path, "/dev/zero") ||
	       g_str_has_prefix(path, "/anon_hugepage") || g_str_has_prefix(path, "/SYSV");
}
