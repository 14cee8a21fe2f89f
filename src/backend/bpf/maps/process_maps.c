#include "backend/bpf/maps/process_maps.h"

#include <bpf/bpf.h>

#include "base/procfs.h"

static bool look_up(const struct bpf_loader *loader, pid_t pid, struct followed_process *state)
{
	return bpf_map_lookup_elem(loader->processes_fd, &pid, state) == 0;
}

bool process_maps_add(const struct bpf_loader *loader, pid_t pid, bool awaits_exec)
{
	struct followed_process state = { .awaits_exec = awaits_exec };

	return bpf_map_update_elem(loader->processes_fd, &pid, &state, BPF_NOEXIST) == 0 ||
	       process_maps_has(loader, pid);
}

u64 process_maps_image_start_ns(const struct bpf_loader *loader, pid_t pid)
{
	struct followed_process state;

	return look_up(loader, pid, &state) ? state.image_start_ns : 0;
}

void process_maps_remove(const struct bpf_loader *loader, pid_t pid)
{
	bpf_map_delete_elem(loader->processes_fd, &pid);
}

bool process_maps_has(const struct bpf_loader *loader, pid_t pid)
{
	struct followed_process state;

	return look_up(loader, pid, &state);
}

bool process_maps_have_caught_up(const struct bpf_loader *loader, pid_t pid, u64 start_ns,
				 u64 as_of_ns)
{
	struct followed_process state;

	return look_up(loader, pid, &state) &&
	       (!state.image_start_ns || state.image_start_ns >= start_ns) &&
	       state.image_start_ns <= as_of_ns;
}

static void delete_pages(const struct bpf_loader *loader, u32 table, u32 page_count)
{
	for (struct mapping_page_key key = { .table = table }; key.page < page_count; key.page++)
		bpf_map_delete_elem(loader->mapping_pages_fd, &key);
}

/* Returns how many pages the image's mappings take, or 0 on failure. */
static u32 write_pages(const struct bpf_loader *loader, const struct image *image, u32 table)
{
	const GArray *regions = image->space.regions;
	struct mapping_page_key key = { .table = table };
	guint next = 0;

	/* A walk through mappings beyond the last page is deferred to user space. */
	do {
		struct mapping_page page = { 0 };

		for (; page.count < MAPPINGS_PER_PAGE && next < regions->len; next++) {
			const struct region *region = &g_array_index(regions, struct region, next);
			const struct code_file *file = region->file;

			page.ranges[page.count++] =
				(struct code_range){ .start = region->start,
						     .end = region->end,
						     .bias = region->bias,
						     .file = file ? file->id : 0 };
		}
		if (bpf_map_update_elem(loader->mapping_pages_fd, &key, &page, BPF_ANY) < 0) {
			delete_pages(loader, table, key.page);
			return 0;
		}
	} while (++key.page < MAPPING_PAGES_MAX && next < regions->len);
	return key.page;
}

bool process_maps_publish(const struct bpf_loader *loader, const struct image *image, u64 as_of_ns,
			  u32 id, struct mapping_table *table)
{
	struct process_layout layout = { .generation = image->generation,
					 .as_of_ns = as_of_ns,
					 .table = id };

	runtimes_export(image->runtimes, &layout.runtime, layout.other_runtimes);

	u32 pages = write_pages(loader, image, id);
	bool done =
		pages && !bpf_map_update_elem(loader->layouts_fd, &image->pid, &layout, BPF_ANY);

	if (!done)
		bpf_map_delete_elem(loader->layouts_fd, &image->pid);
	delete_pages(loader, table->id, table->pages);
	*table = (struct mapping_table){ id, pages };
	return done;
}

void process_maps_withdraw(const struct bpf_loader *loader, pid_t pid,
			   const struct mapping_table *table)
{
	delete_pages(loader, table->id, table->pages);
	bpf_map_delete_elem(loader->layouts_fd, &pid);
}

void process_maps_reap(const struct bpf_loader *loader)
{
	g_autoptr(GArray) dead = g_array_new(false, false, sizeof(pid_t));
	pid_t pid;

	for (const pid_t *previous = NULL;
	     !bpf_map_get_next_key(loader->processes_fd, previous, &pid); previous = &pid)
		if (!procfs_exists(pid))
			g_array_append_val(dead, pid);
	for (guint index = 0; index < dead->len; index++) {
		bpf_map_delete_elem(loader->processes_fd, &g_array_index(dead, pid_t, index));
		bpf_map_delete_elem(loader->layouts_fd, &g_array_index(dead, pid_t, index));
	}
}
