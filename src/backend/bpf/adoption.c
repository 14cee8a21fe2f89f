#include "backend/bpf/adoption.h"

#include <errno.h>
#include <unistd.h>

#include "base/file/mapping.h"
#include "base/procfs.h"

/* Children can start while we list them, and in a busy server never stop doing so. */
#define DESCENDANT_ROUNDS_MAX 5

static GArray *first_processes(const struct capture_options *options)
{
	struct stat file;

	if (options->executable && stat(options->executable, &file) == 0)
		return procfs_processes_running(&file);
	return g_array_copy((GArray *)options->pids);
}

static bool adopt_processes(const struct capture_options *options, struct sideband *sideband,
			    struct subjects *subjects, GError **error)
{
	g_autoptr(GArray) pids = first_processes(options);
	guint named = options->pids->len, adopted = 0, rounds = 0;

	/* A process that we have adopted passes that on, so only the latest can have unseen
	 * children. */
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
			if (!subjects_adopt(subjects, pid, options->held) && adopted < named &&
			    errno != ESRCH) {
				mapping_explain(pid, errno, error);
				return false;
			}
		}
		if (options->children && !options->held)
			procfs_add_descendants(pids);
	} while (adopted < pids->len && ++rounds < DESCENDANT_ROUNDS_MAX);
	return true;
}

static bool adopt_everything(const struct capture_options *options, struct sideband *sideband,
			     struct subjects *subjects, GError **error)
{
	const char *cgroup = options->cgroup;

	if (!sideband_watch_machine(sideband, error))
		return false;

	g_autoptr(GArray) pids = cgroup ? procfs_cgroup_processes(cgroup) : procfs_processes();

	for (guint index = 0; index < pids->len; index++)
		subjects_adopt(subjects, g_array_index(pids, pid_t, index), false);
	return true;
}

bool adoption_run(const struct capture_options *options, struct sideband *sideband,
		  struct subjects *subjects, GError **error)
{
	return (options->pids ? adopt_processes : adopt_everything)(options, sideband, subjects,
								    error);
}
