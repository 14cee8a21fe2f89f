#include "symbolize/jit_names.h"

#include "base/clock.h"
#include "symbolize/perf_map.h"

/* A change to an image has reached the kernel by the next collection. */
#define PUBLISH_MAX_NS NS_PER_SECOND

struct jit_process {
	u64 image_start_ns;
	struct perf_map *map; /* may be NULL */
	u64 read_ns;
	bool replaced;
	bool is_withholding; /* some stacks lack a name that could not yet be trusted */
	GHashTable *nameless; /* address -> frame id */
};

struct jit_names {
	struct recording *recording;
	bool addresses;
	struct process_table *processes;
	unsigned int key; /* of struct jit_process */
};

static void read_map(struct jit_process *process)
{
	process->read_ns = clock_now_ns();
	process->replaced |= process->map && perf_map_update(process->map);
}

static bool describe(const struct jit_names *names, struct jit_process *process, u64 address,
		     struct frame *frame)
{
	uint64_t start;
	const char *name = process->map ? perf_map_find(process->map, address, &start) : NULL;

	if (name) {
		frame->name = name;
		frame->offset = names->addresses ? frame->address - start : 0;
	}
	return name;
}

/*
 * Whether an address is met for the first time and has no name in the perf map as last read. The
 * map is then read at once: with --every, a file may be written before the next jit_names_update().
 */
static bool is_new_code(struct jit_process *process, u64 address)
{
	return process->map && !perf_map_find(process->map, address, &(uint64_t){ 0 }) &&
	       !g_hash_table_contains(process->nameless, GSIZE_TO_POINTER(address));
}

static void free_process(struct jit_process *process)
{
	perf_map_free(process->map);
	g_hash_table_unref(process->nameless);
	g_free(process);
}

static struct jit_process *process_of(struct jit_names *names, const struct image *image)
{
	struct process *entry = process_table_get(names->processes, image->pid);
	struct jit_process *process = process_state(entry, names->key);

	if (process && process->image_start_ns == image->start_ns)
		return process;
	if (process)
		free_process(process);
	process = g_new(struct jit_process, 1);
	*process = (struct jit_process){ image->start_ns, perf_map_new(image->pid),
					 .nameless = g_hash_table_new(NULL, NULL) };
	return process_set_state(entry, names->key, process);
}

static bool is_runtimes_own(const struct image *image, const char *name)
{
	for (size_t slot = 0; slot < RUNTIMES_PER_PROCESS && image->runtimes[slot].runtime; slot++)
		if (runtime_owns_perf_symbol(image->runtimes[slot].runtime->type, name))
			return true;
	return false;
}

/* Code that no other JIT has named is the interpreter's own, and script frames say what it runs. */
static struct frame name_beside_runtime(const struct jit_names *names, struct jit_process *process,
					const struct image *image, u64 address,
					struct frame nameless, u64 id_time_ns)
{
	struct process *entry = process_table_find(names->processes, image->pid);
	struct frame named = nameless;

	if (!describe(names, process, address, &named) || is_runtimes_own(image, named.name)) {
		nameless.flags = FRAME_INTERPRETER;
		return nameless;
	}
	if (!image->other_jit_ns && image == entry->image) {
		image_note_other_jit(entry->image, clock_now_ns());
		process_table_invalidate_stacks(names->processes, entry);
	}
	/* Until the kernel knows, other functions' samples would be counted under this name. */
	if (!id_time_ns ||
	    (image->other_jit_ns && id_time_ns > image->other_jit_ns + PUBLISH_MAX_NS))
		return named;
	process->is_withholding = true;
	return nameless;
}

uint32_t jit_names_frame(struct jit_names *names, const struct image *image,
			 const struct native_frame *native, u64 id_time_ns)
{
	bool has_runtime = image->runtimes[0].runtime;
	struct jit_process *process = process_of(names, image);
	u64 address = native->address;
	struct frame frame = { .name = JIT_NAME,
			       .kind = FRAME_NATIVE,
			       .address = names->addresses ? address + native->returned : 0 };
	void *id;

	if (clock_now_ns() - process->read_ns > NS_PER_MS ||
	    (!has_runtime && is_new_code(process, address)))
		read_map(process);
	if (has_runtime)
		frame = name_beside_runtime(names, process, image, address, frame, id_time_ns);
	if (has_runtime || !process->map || describe(names, process, address, &frame))
		return recording_add_frame(names->recording, &frame);
	if (!g_hash_table_lookup_extended(process->nameless, GSIZE_TO_POINTER(address), NULL,
					  &id)) {
		id = GUINT_TO_POINTER(recording_add_provisional_frame(names->recording, &frame));
		g_hash_table_insert(process->nameless, GSIZE_TO_POINTER(address), id);
	}
	return GPOINTER_TO_UINT(id);
}

static void name_late(struct jit_names *names, struct jit_process *process)
{
	GHashTableIter iterator;
	void *address, *id;

	g_hash_table_iter_init(&iterator, process->nameless);
	while (g_hash_table_iter_next(&iterator, &address, &id)) {
		struct frame frame = *recording_frame(names->recording, GPOINTER_TO_UINT(id));

		if (describe(names, process, GPOINTER_TO_SIZE(address), &frame)) {
			recording_revise_frame(names->recording, GPOINTER_TO_UINT(id), &frame);
			g_hash_table_iter_remove(&iterator);
		}
	}
}

static void compact_nameless(struct jit_process *process, const struct compaction *compaction)
{
	GHashTableIter iterator;
	void *id;

	g_hash_table_iter_init(&iterator, process->nameless);
	while (g_hash_table_iter_next(&iterator, NULL, &id)) {
		uint32_t frame = compaction_frame(compaction, GPOINTER_TO_UINT(id));

		if (frame == COMPACTION_GONE)
			g_hash_table_iter_remove(&iterator);
		else
			g_hash_table_iter_replace(&iterator, GUINT_TO_POINTER(frame));
	}
}

void jit_names_compact(struct jit_names *names, const struct compaction *compaction)
{
	g_autoptr(GPtrArray) processes = process_table_list(names->processes, names->key);

	for (guint index = 0; index < processes->len; index++)
		compact_nameless(process_state(processes->pdata[index], names->key), compaction);
}

/*
 * An exited process's map is read too, until the table removes it: the JVM writes one as it exits.
 */
void jit_names_update(struct jit_names *names)
{
	g_autoptr(GPtrArray) processes = process_table_list(names->processes, names->key);

	for (guint index = 0; index < processes->len; index++) {
		struct jit_process *process = process_state(processes->pdata[index], names->key);

		read_map(process);
		name_late(names, process);
		if (process->map)
			perf_map_sweep(process->map);
		if (process->replaced || process->is_withholding)
			process_table_invalidate_stacks(names->processes, processes->pdata[index]);
		process->replaced = process->is_withholding = false;
	}
}

static void on_remove(void *context, struct process *entry, void *process)
{
	free_process(process);
}

struct jit_names *jit_names_new(struct recording *recording, struct process_table *processes,
				bool addresses)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	struct jit_names names = { recording, addresses, processes,
				   process_table_add_observer(processes, &observer, NULL) };

	return g_memdup2(&names, sizeof(names));
}

void jit_names_free(struct jit_names *names)
{
	process_table_remove_observer(names->processes, names->key);
	g_free(names);
}
