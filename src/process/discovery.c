#include "process/discovery.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"

#define POLLS_PER_IMAGE 3

/* What /proc showed of a process at the latest poll that listed it. */
struct sighting {
	uint64_t start_ticks;
	ino_t program;
	uint64_t stack_start; /* changes at an exec of the same program */
	unsigned int poll, polls_left;
};

struct discovery {
	struct process_table *table;
	unsigned int key; /* of struct sighting */
	const struct target *target;
	bool skips_first_poll;
	unsigned int polls;
	GArray *start_ticks; /* of each process that was named */
};

static void on_remove(void *context, struct process *process, void *sighting)
{
	g_free(sighting);
}

struct discovery *discovery_new(struct process_table *table, const struct target *target,
				bool skips_first_poll)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	struct discovery discovery = { .table = table,
				       .key = process_table_add_observer(table, &observer, NULL),
				       .target = target,
				       .skips_first_poll = skips_first_poll,
				       .start_ticks = g_array_new(false, false, sizeof(uint64_t)) };

	for (guint index = 0; target->pids && index < target->pids->len; index++) {
		uint64_t ticks = procfs_start_ticks(g_array_index(target->pids, pid_t, index));

		g_array_append_val(discovery.start_ticks, ticks);
	}
	return g_memdup2(&discovery, sizeof(discovery));
}

void discovery_free(struct discovery *discovery)
{
	process_table_remove_observer(discovery->table, discovery->key);
	g_array_unref(discovery->start_ticks);
	g_free(discovery);
}

/* Leaves out those whose ids other processes have taken. */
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
	const struct target *target = discovery->target;
	struct stat file;
	GArray *pids = target->cgroup ? procfs_cgroup_processes(target->cgroup)
		       : target->executable && stat(target->executable, &file) == 0
			       ? procfs_processes_running(&file)
			       : list_named(discovery);

	if (target->children && !target->cgroup)
		procfs_add_descendants_quickly(pids);
	return pids;
}

GPtrArray *discovery_poll(struct discovery *discovery, bool reports_execs)
{
	g_autoptr(GArray) pids = list_processes(discovery);
	GPtrArray *found = g_ptr_array_new();

	discovery->polls++;
	for (guint index = 0; index < pids->len; index++) {
		pid_t pid = g_array_index(pids, pid_t, index);
		ino_t program = procfs_program(pid);
		struct procfs_thread thread;

		if (pid == getpid() || !program ||
		    !procfs_read_thread(procfs_live_thread(pid), &thread))
			continue;

		struct process *process = process_table_get(discovery->table, pid);
		struct sighting *last = process_state(process, discovery->key)
						?: process_set_state(process, discovery->key,
								     g_new0(struct sighting, 1));
		struct sighting now = { procfs_start_ticks(pid), program, thread.stack_start,
					discovery->polls, POLLS_PER_IMAGE };
		bool is_same = last->start_ticks == now.start_ticks && last->program == program &&
			       last->stack_start == now.stack_start;

		if (reports_execs && last->poll && !is_same)
			process_table_exec(discovery->table, pid, clock_now_ns());
		if (is_same && last->poll + 1 >= now.poll)
			now.polls_left = last->polls_left;
		if (now.polls_left &&
		    (now.polls_left < POLLS_PER_IMAGE || !discovery->skips_first_poll))
			g_ptr_array_add(found, process);
		now.polls_left -= now.polls_left > 0;
		*last = now;
	}
	return found;
}

void discovery_dismiss(struct discovery *discovery, struct process *process)
{
	((struct sighting *)process_state(process, discovery->key))->polls_left = 0;
}
