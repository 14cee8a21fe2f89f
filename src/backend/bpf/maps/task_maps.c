#include "backend/bpf/maps/task_maps.h"

#include <bpf/bpf.h>

#include "base/procfs.h"

static bool look_up(const struct bpf_loader *loader, pid_t pid, struct task_state *state)
{
	return bpf_map_lookup_elem(loader->tasks_fd, &pid, state) == 0;
}

bool tasks_add(const struct bpf_loader *loader, pid_t pid, bool held)
{
	struct task_state state = { .held = held };

	return !loader || bpf_map_update_elem(loader->tasks_fd, &pid, &state, BPF_NOEXIST) == 0 ||
	       tasks_has(loader, pid);
}

u64 tasks_born_ns(const struct bpf_loader *loader, pid_t pid)
{
	struct task_state state;

	return loader && look_up(loader, pid, &state) ? state.born_ns : 0;
}

void tasks_remove(const struct bpf_loader *loader, pid_t pid)
{
	if (loader)
		bpf_map_delete_elem(loader->tasks_fd, &pid);
}

bool tasks_has(const struct bpf_loader *loader, pid_t pid)
{
	struct task_state state;

	return !loader || look_up(loader, pid, &state);
}

bool tasks_have_caught_up(const struct bpf_loader *loader, pid_t pid, u64 start_ns, u64 as_of_ns)
{
	struct task_state state;

	return !loader ||
	       (look_up(loader, pid, &state) && (!state.born_ns || state.born_ns >= start_ns) &&
		state.born_ns <= as_of_ns);
}

bool tasks_publish(const struct bpf_loader *loader, const struct image *image, u64 as_of_ns, u32 id,
		   struct task_table *table)
{
	if (!loader)
		return true;

	struct space space = { .generation = image->generation,
			       .runtime = image->process,
			       .as_of_ns = as_of_ns,
			       .table = id };
	u32 pages = image_publish_table(image, loader->mapping_pages_fd, id);
	bool done = pages && !bpf_map_update_elem(loader->spaces_fd, &image->pid, &space, BPF_ANY);

	if (!done)
		bpf_map_delete_elem(loader->spaces_fd, &image->pid);
	image_withdraw_table(loader->mapping_pages_fd, table->id, table->pages);
	*table = (struct task_table){ id, pages };
	return done;
}

void tasks_withdraw(const struct bpf_loader *loader, pid_t pid, const struct task_table *table)
{
	if (!loader)
		return;
	image_withdraw_table(loader->mapping_pages_fd, table->id, table->pages);
	bpf_map_delete_elem(loader->spaces_fd, &pid);
}

void tasks_reap(const struct bpf_loader *loader)
{
	if (!loader)
		return;

	g_autoptr(GArray) dead = g_array_new(false, false, sizeof(pid_t));
	pid_t pid;

	for (const pid_t *previous = NULL; !bpf_map_get_next_key(loader->tasks_fd, previous, &pid);
	     previous = &pid)
		if (!procfs_exists(pid))
			g_array_append_val(dead, pid);
	for (guint index = 0; index < dead->len; index++) {
		bpf_map_delete_elem(loader->tasks_fd, &g_array_index(dead, pid_t, index));
		bpf_map_delete_elem(loader->spaces_fd, &g_array_index(dead, pid_t, index));
	}
}
