#include "trace/scout.h"

#include <unistd.h>

#include "process/procfs.h"

#define LOOKS 3

struct sighting {
	uint64_t start_ticks;
	ino_t program;
	uint64_t stack_start; /* tells an exec of the same program */
	unsigned int looks_left;
};

struct scout {
	const struct capture_options *target;
	bool is_patient;
	GHashTable *known; /* struct sighting by pid */
	GArray *start_ticks; /* of each process that was named */
};

static GHashTable *new_table(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

struct scout *scout_new(const struct capture_options *target, bool is_patient)
{
	struct scout scout = { target, is_patient, new_table(),
			       g_array_new(false, false, sizeof(uint64_t)) };

	for (guint index = 0; target->pids && index < target->pids->len; index++) {
		uint64_t ticks = procfs_start_ticks(g_array_index(target->pids, pid_t, index));

		g_array_append_val(scout.start_ticks, ticks);
	}
	return g_memdup2(&scout, sizeof(scout));
}

void scout_free(struct scout *scout)
{
	g_hash_table_unref(scout->known);
	g_array_unref(scout->start_ticks);
	g_free(scout);
}

/* Without those whose ids have passed to strangers. */
static GArray *list_named(const struct scout *scout)
{
	GArray *pids = g_array_new(false, false, sizeof(pid_t));

	for (guint index = 0; index < scout->start_ticks->len; index++) {
		pid_t pid = g_array_index(scout->target->pids, pid_t, index);

		if (procfs_start_ticks(pid) == g_array_index(scout->start_ticks, uint64_t, index))
			g_array_append_val(pids, pid);
	}
	return pids;
}

static GArray *list_processes(const struct scout *scout)
{
	const struct capture_options *target = scout->target;
	struct stat file;
	GArray *pids = target->cgroup ? procfs_cgroup_processes(target->cgroup)
		       : target->executable && stat(target->executable, &file) == 0
			       ? procfs_processes_running(&file)
			       : list_named(scout);

	if (target->children && !target->cgroup)
		procfs_add_descendants_quickly(pids);
	return pids;
}

GArray *scout_look(struct scout *scout)
{
	g_autoptr(GArray) pids = list_processes(scout);
	g_autoptr(GHashTable) before = scout->known;
	GArray *found = g_array_new(false, false, sizeof(pid_t));

	scout->known = new_table();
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
		if (sighting.looks_left && (sighting.looks_left-- < LOOKS || !scout->is_patient))
			g_array_append_val(found, pid);
		g_hash_table_insert(scout->known, GINT_TO_POINTER(pid),
				    g_memdup2(&sighting, sizeof(sighting)));
	}
	return found;
}

void scout_settle(struct scout *scout, pid_t pid)
{
	struct sighting *sighting = g_hash_table_lookup(scout->known, GINT_TO_POINTER(pid));

	if (sighting)
		sighting->looks_left = 0;
}
