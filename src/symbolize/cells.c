#include "symbolize/cells.h"

#include "base/process_memory.h"
#include "base/procfs.h"

#define PAGES_MAX 4096

static bool is_cell_of(const struct runtime_type *type, const char *path)
{
	return type->is_cell && type->is_cell(path);
}

bool cells_have_path(const char *path)
{
	const struct runtime_type *const *type = runtime_types;

	while (*type && !is_cell_of(*type, path))
		type++;
	return *type;
}

static void clear_cell(struct notebook_cell *cell)
{
	g_clear_pointer(&cell->text, g_free);
	g_clear_pointer(&cell->title, g_free);
}

struct notebook_cell cells_read(const struct process *process, const char *path, size_t bytes_max)
{
	const struct loaded_runtime *loaded = process->image->runtimes;
	const struct loaded_runtime *end = loaded + RUNTIMES_PER_PROCESS;

	while (loaded < end && !(loaded->runtime && is_cell_of(loaded->runtime->type, path)))
		loaded++;
	if (loaded == end || process->has_exited)
		return (struct notebook_cell){ 0 };

	g_autoptr(PageCache) memory = page_cache_new(memory_read, PAGES_MAX);
	struct runtime_hints hints = { 0 };
	struct live_runtime live = { loaded->runtime, &loaded->process, memory, &hints };
	struct notebook_cell cells[2] = { 0 };

	page_cache_set_thread(memory, procfs_live_thread(process->pid));
	for (size_t index = 0; index < G_N_ELEMENTS(cells) && (!index || cells[0].text); index++) {
		page_cache_clear(memory);
		cells[index] = live.runtime->type->read_cell(&live, path, bytes_max);
	}
	if (g_strcmp0(cells[0].text, cells[1].text))
		clear_cell(&cells[0]);
	if (g_strcmp0(cells[0].title, cells[1].title))
		g_clear_pointer(&cells[0].title, g_free);
	clear_cell(&cells[1]);
	return cells[0];
}
