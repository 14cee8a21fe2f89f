/* Finds the processes that make up a target: by cgroup, by ancestry, or by executable. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/procfs.h"

GArray *procfs_cgroup_processes(const char *directory)
{
	g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(g_free);
	GArray *pids = g_array_new(false, false, sizeof(pid_t));

	g_ptr_array_add(groups, g_strdup(directory));
	for (guint index = 0; index < groups->len; index++) {
		const char *group = groups->pdata[index];
		g_autoptr(GDir) entries = g_dir_open(group, 0, NULL);
		g_autofree char *path = g_build_filename(group, "cgroup.procs", NULL);
		g_autofree char *text = entries ? procfs_read_file(path) : NULL;
		const char *name;

		for (char *at = text; at && *at; at += strspn(at, "\n")) {
			pid_t pid = (pid_t)strtol(at, NULL, 10);

			if (pid > 0)
				g_array_append_val(pids, pid);
			at += strcspn(at, "\n");
		}
		while (entries && (name = g_dir_read_name(entries)))
			g_ptr_array_add(groups, g_build_filename(group, name, NULL));
	}
	return pids;
}

void procfs_add_descendants(GArray *pids)
{
	g_autoptr(GArray) all = procfs_processes();
	g_autofree pid_t *parents = g_new(pid_t, all->len);

	for (guint index = 0; index < all->len; index++)
		parents[index] = procfs_parent_of(g_array_index(all, pid_t, index));
	for (guint known = 0; known < pids->len; known++) {
		for (guint index = 0; index < all->len; index++) {
			pid_t pid = g_array_index(all, pid_t, index);

			if (parents[index] == g_array_index(pids, pid_t, known) &&
			    !procfs_list_has(pids, pid))
				g_array_append_val(pids, pid);
		}
	}
}

void procfs_add_descendants_quickly(GArray *pids)
{
	if (!g_file_test("/proc/thread-self/children", G_FILE_TEST_EXISTS)) {
		procfs_add_descendants(pids);
		return;
	}
	for (guint known = 0; known < pids->len; known++) {
		pid_t parent = g_array_index(pids, pid_t, known), child;
		g_autoptr(GArray) threads = procfs_threads(parent);

		for (guint index = 0; index < threads->len; index++) {
			g_autofree char *path =
				g_strdup_printf("/proc/%d/task/%d/children", parent,
						g_array_index(threads, pid_t, index));
			g_autofree char *text = procfs_read_file(path);

			for (char *at = text; at && (child = (pid_t)strtol(at, &at, 10)) > 0;)
				if (!procfs_list_has(pids, child))
					g_array_append_val(pids, child);
		}
	}
}

GArray *procfs_processes_running(const struct stat *file)
{
	GArray *pids = procfs_processes();

	for (guint index = pids->len; index--;) {
		g_autofree char *path =
			g_strdup_printf("/proc/%d/exe", g_array_index(pids, pid_t, index));
		struct stat status;

		if (g_array_index(pids, pid_t, index) == getpid() || stat(path, &status) < 0 ||
		    status.st_dev != file->st_dev || status.st_ino != file->st_ino)
			g_array_remove_index(pids, index);
	}
	return pids;
}
