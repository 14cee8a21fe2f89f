#include "inject/thread/limits.h"

#include <string.h>

#include "base/procfs.h"
#include "inject/remote_call/errors.h"

#define SHARE_OF_HEADROOM 4
#define CGROUP_ROOT "/sys/fs/cgroup"
#define UNLIMITED G_MAXUINT64

/* Parses the number after `label`. Returns `fallback` for a word, such as "max" or "unlimited". */
static u64 find_number(const char *text, const char *label, u64 fallback)
{
	const char *at = text ? strstr(text, label) : NULL;

	at = at ? at + strlen(label) + strspn(at + strlen(label), " ") : NULL;
	return at && g_ascii_isdigit(*at) ? g_ascii_strtoull(at, NULL, 10) : fallback;
}

static u64 headroom(u64 limit, u64 used)
{
	return limit > used ? limit - used : 0;
}

static bool check_bytes(const char *limit_name, u64 limit, u64 used, u64 needed, GError **error)
{
	if (headroom(limit, used) / SHARE_OF_HEADROOM >= needed)
		return true;

	g_autofree char *left = g_format_size_full(headroom(limit, used), G_FORMAT_SIZE_IEC_UNITS),
			*wanted = g_format_size_full(needed, G_FORMAT_SIZE_IEC_UNITS);

	return inject_refuse(error, "it is within %s of its %s, and injection may take %s", left,
			     limit_name, wanted);
}

static bool check_descriptors(pid_t tid, u64 limit, unsigned int needed, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fdinfo", tid);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	u64 used = 0;

	for (const char *name; folder && (name = g_dir_read_name(folder));)
		used += g_ascii_strtoull(name, NULL, 10) < limit;
	if (headroom(limit, used) / SHARE_OF_HEADROOM >= needed)
		return true;
	return inject_refuse(
		error, "it is within %d of its limit on open files, and injection may take %u",
		(int)headroom(limit, used), needed);
}

static char *read_cgroup_file(const char *cgroup, const char *name)
{
	g_autofree char *path = g_build_filename(CGROUP_ROOT, cgroup, name, NULL);

	return procfs_read_file(path);
}

static bool check_cgroup(const char *cgroup, u64 needed, GError **error)
{
	g_autofree char *limit = read_cgroup_file(cgroup, "memory.max"),
			*current = read_cgroup_file(cgroup, "memory.current"),
			*kinds = read_cgroup_file(cgroup, "memory.stat");
	u64 reclaimable = find_number(kinds, "\nactive_file", 0) +
			  find_number(kinds, "\ninactive_file", 0) +
			  find_number(kinds, "\nslab_reclaimable", 0);

	return check_bytes("cgroup's memory limit", find_number(limit, "", UNLIMITED),
			   headroom(find_number(current, "", 0), reclaimable), needed, error);
}

static bool check_cgroups(pid_t tid, u64 needed, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", tid),
			*text = procfs_read_file(path);
	char *cgroup = text ? strstr(text, "0::/") : NULL;

	if (!cgroup)
		return true;
	cgroup += strlen("0::");
	/* Check each cgroup up to the root, which has a limit too inside a container. */
	for (char *end = cgroup + strcspn(cgroup, "\n"); end; end = strrchr(cgroup, '/')) {
		*end = '\0';
		if (!check_cgroup(cgroup, needed, error))
			return false;
	}
	return true;
}

bool limits_check(pid_t pid, const struct injection_needs *needs, GError **error)
{
	pid_t tid = procfs_live_thread(pid);
	/* prlimit() would need CAP_SYS_RESOURCE. */
	g_autofree char *path = g_strdup_printf("/proc/%d/limits", tid),
			*limits = procfs_read_file(path);
	struct procfs_memory memory = { 0 };

	if (!limits)
		return inject_fail(error, INJECT_EXITED);
	procfs_memory(tid, &memory);
	return check_bytes("limit on address space",
			   find_number(limits, "Max address space", UNLIMITED),
			   memory.virtual_bytes, needs->address_bytes, error) &&
	       check_bytes("limit on data", find_number(limits, "Max data size", UNLIMITED),
			   memory.data_bytes, needs->data_bytes, error) &&
	       check_descriptors(tid, find_number(limits, "Max open files", UNLIMITED),
				 needs->descriptors, error) &&
	       check_cgroups(tid, needs->data_bytes, error);
}
