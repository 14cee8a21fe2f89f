#include "backend/bpf/adoption.h"

#include <errno.h>
#include <unistd.h>

#include "base/file/mapping.h"
#include "base/procfs.h"

/* Children can start while we list them, and in a busy server never stop doing so. */
#define DESCENDANT_ROUNDS_MAX 5

static GArray *first_processes(const struct target *target)
{
	struct stat file;

	if (target->executable && stat(target->executable, &file) == 0)
		return procfs_processes_running(&file);
	return g_array_copy((GArray *)target->pids);
}

static bool adopt_processes(const struct target *target, struct sideband *sideband,
			    struct process_sync *sync, GError **error)
{
	g_autoptr(GArray) pids = first_processes(target);
	guint named = target->pids->len, adopted = 0, rounds = 0;

	/* BPF follows an adopted process's forks, so only the latest can have unseen children. */
	do {
		g_autoptr(GArray) fresh = g_array_new(false, false, sizeof(pid_t));

		g_array_append_vals(fresh, &g_array_index(pids, pid_t, adopted),
				    pids->len - adopted);
		if (!sideband_watch_processes(sideband, fresh, error))
			return false;
		for (; adopted < pids->len; adopted++) {
			pid_t pid = g_array_index(pids, pid_t, adopted);

			if (pid == getpid() && adopted >= named)
				continue;
			if (!process_sync_adopt(sync, pid, target->awaits_exec) &&
			    adopted < named && errno != ESRCH) {
				mapping_set_error(pid, errno, error);
				return false;
			}
		}
		if (target->children && !target->awaits_exec)
			procfs_add_descendants(pids);
	} while (adopted < pids->len && ++rounds < DESCENDANT_ROUNDS_MAX);
	return true;
}

static bool adopt_everything(const struct target *target, struct sideband *sideband,
			     struct process_sync *sync, GError **error)
{
	const char *cgroup = target->cgroup;

	if (!sideband_watch_machine(sideband, error))
		return false;

	g_autoptr(GArray) pids = cgroup ? procfs_cgroup_processes(cgroup) : procfs_processes();

	for (guint index = 0; index < pids->len; index++)
		process_sync_adopt(sync, g_array_index(pids, pid_t, index), false);
	return true;
}

bool adoption_run(const struct target *target, struct sideband *sideband, struct process_sync *sync,
		  GError **error)
{
	return (target->pids ? adopt_processes : adopt_everything)(target, sideband, sync, error);
}
