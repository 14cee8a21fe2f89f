#include "process/discovery.h"

#include <unistd.h>

#include "base/procfs.h"

#define LOOKS 3

struct sighting {
	uint64_t start_ticks;
	ino_t program;
	uint64_t stack_start; /* tells an exec of the same program */
	unsigned int looks_left;
};

struct discovery {
	const struct capture_options *target;
	bool is_patient;
	GHashTable *known; /* struct sighting by pid */
	GArray *start_ticks; /* of each process that was named */
};

static GHashTable *new_table(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

struct discovery *discovery_new(const struct capture_options *target, bool is_patient)
{
	struct discovery discovery = { target, is_patient, new_table(),
				       g_array_new(false, false, sizeof(uint64_t)) };

	for (guint index = 0; target->pids && index < target->pids->len; index++) {
		uint64_t ticks = procfs_start_ticks(g_array_index(target->pids, pid_t, index));

		g_array_append_val(discovery.start_ticks, ticks);
	}
	return g_memdup2(&discovery, sizeof(discovery));
}

void discovery_free(struct discovery *discovery)
{
	g_hash_table_unref(discovery->known);
	g_array_unref(discovery->start_ticks);
	g_free(discovery);
}

/* Without those whose ids have passed to strangers. */
static GArray *list_named(const struct discovery *discovery)
{
	GArray *pids = g_array_new(false, false, sizeof(pid_t));

	for (guint index = 0; index < discovery->start_ticks->len; index++) {
		pid_t pid = g_array_index(discovery->target->pids, pid_t, index);

		if (procfs_start_ticks(pid) ==
		    g_array_index(discovery->start_ticks, uint64_t, index))
			g_array_append_val(pids, pid);
	}
	return pids;
}

static GArray *list_processes(const struct discovery *discovery)
{
	const struct capture_options *target = discovery->target;
	struct stat file;
	GArray *pids = target->cgroup ? procfs_cgroup_processes(target->cgroup)
		       : target->executable && stat(target->executable, &file) == 0
			       ? procfs_processes_running(&file)
			       : list_named(discovery);

	if (target->children && !target->cgroup)
		procfs_add_descendants_quickly(pids);
	return pids;
}

GArray *discovery_look(struct discovery *discovery)
{
	g_autoptr(GArray) pids = list_processes(discovery);
	g_autoptr(GHashTable) before = discovery->known;
	GArray *found = g_array_new(false, false, sizeof(pid_t));

	discovery->known = new_table();
	for (guint index = 0; index < pids->len; index++) {
		pid_t pid = g_array_index(pids, pid_t, index);
		const struct sighting *last = g_hash_table_lookup(before, GINT_TO_POINTER(pid));
		ino_t program = procfs_program(pid);
		struct procfs_thread thread;

		if (pid == getpid() || !program ||
		    !procfs_read_thread(procfs_live_thread(pid), &thread))
			continue;

		struct sighting sighting = { procfs_start_ticks(pid), program, thread.stack_start,
					     LOOKS };

		if (last && last->start_ticks == sighting.start_ticks && last->program == program &&
		    last->stack_start == sighting.stack_start)
			sighting = *last;
		if (sighting.looks_left &&
		    (sighting.looks_left-- < LOOKS || !discovery->is_patient))
			g_array_append_val(found, pid);
		g_hash_table_insert(discovery->known, GINT_TO_POINTER(pid),
				    g_memdup2(&sighting, sizeof(sighting)));
	}
	return found;
}

void discovery_settle(struct discovery *discovery, pid_t pid)
{
	struct sighting *sighting = g_hash_table_lookup(discovery->known, GINT_TO_POINTER(pid));

	if (sighting)
		sighting->looks_left = 0;
}
