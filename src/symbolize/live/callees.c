#include "symbolize/live/callees.h"

#include "base/process_memory.h"
#include "base/procfs.h"

#define KNOWN_MAX 4096 /* for each process */
#define PAGES_MAX 32

struct callees {
	struct process_table *processes;
	unsigned int key; /* of a table from code and position to struct script_callee */
};

static void on_remove(void *context, struct process *process, void *state)
{
	g_hash_table_unref(state);
}

struct callees *callees_new(struct process_table *processes)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	struct callees callees = { processes,
				   process_table_add_observer(processes, &observer, NULL) };

	return g_memdup2(&callees, sizeof(callees));
}

void callees_free(struct callees *callees)
{
	process_table_remove_observer(callees->processes, callees->key);
	g_free(callees);
}

static void free_callee(void *callee)
{
	g_free(((struct script_callee *)callee)->name);
	g_free(callee);
}

static struct script_callee read_callee(const struct process *process,
					const struct script_code *code,
					const struct script_frame *frame)
{
	const struct loaded_runtime *loaded =
		runtimes_find(process->image->runtimes, code->type->id);

	if (!loaded)
		return (struct script_callee){ 0 };

	g_autoptr(PageCache) memory = page_cache_new(memory_read, PAGES_MAX);
	struct runtime_hints hints = { 0 };
	struct live_runtime live = { loaded->runtime, &loaded->process, memory, &hints };

	page_cache_set_thread(memory, procfs_live_thread(process->pid));
	return code->type->read_callee(&live, code, frame);
}

const struct script_callee *callees_find(struct callees *callees, struct process *process,
					 const struct image *image,
					 const struct script_frame *frame)
{
	const struct script_code *code = code_cache_find(process->codes, frame->code);
	GHashTable *known = process_state(process, callees->key);
	void *key = code_cache_position_key(frame);
	struct script_callee *callee = known ? g_hash_table_lookup(known, key) : NULL;

	if (!callee && code && code->type->read_callee && image == process->image &&
	    !process->has_exited) {
		if (!known)
			known = process_set_state(
				process, callees->key,
				g_hash_table_new_full(NULL, NULL, NULL, free_callee));
		if (g_hash_table_size(known) == KNOWN_MAX)
			g_hash_table_remove_all(known);
		callee = g_new(struct script_callee, 1);
		*callee = read_callee(process, code, frame);
		g_hash_table_insert(known, key, callee);
	}
	return callee && callee->name ? callee : NULL;
}
