#include "symbolize/jit_names.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "symbolize/perf_map.h"

struct jit_process {
	pid_t pid;
	u64 image_start_ns;
	struct perf_map *map; /* may be NULL */
	u64 read_ns;
	bool replaced;
	GHashTable *nameless; /* address -> frame id */
};

struct jit_names {
	struct recording *recording;
	bool addresses;
	GHashTable *by_pid;
};

static void free_process(void *pointer)
{
	struct jit_process *process = pointer;

	perf_map_free(process->map);
	g_hash_table_unref(process->nameless);
	g_free(process);
}

struct jit_names *jit_names_new(struct recording *recording, bool addresses)
{
	struct jit_names names = { recording, addresses,
				   g_hash_table_new_full(NULL, NULL, NULL, free_process) };

	return g_memdup2(&names, sizeof(names));
}

void jit_names_free(struct jit_names *names)
{
	g_hash_table_unref(names->by_pid);
	g_free(names);
}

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

uint32_t jit_names_frame(struct jit_names *names, const struct image *image,
			 const struct native_frame *native)
{
	struct jit_process *process =
		g_hash_table_lookup(names->by_pid, GINT_TO_POINTER(image->pid));
	u64 address = native->address;
	struct frame frame = { .name = JIT_NAME,
			       .kind = FRAME_NATIVE,
			       .address = names->addresses ? address + native->returned : 0 };
	void *id;

	if (!process || process->image_start_ns != image->start_ns) {
		process = g_new(struct jit_process, 1);
		*process =
			(struct jit_process){ image->pid, image->start_ns, perf_map_new(image->pid),
					      .nameless = g_hash_table_new(NULL, NULL) };
		g_hash_table_insert(names->by_pid, GINT_TO_POINTER(image->pid), process);
	}
	if (clock_now_ns() - process->read_ns > NS_PER_MS || is_new_code(process, address))
		read_map(process);
	if (!process->map || describe(names, process, address, &frame))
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

static void compact_nameless(void *pid, void *process, void *compaction)
{
	GHashTableIter iterator;
	void *id;

	g_hash_table_iter_init(&iterator, ((struct jit_process *)process)->nameless);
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
	g_hash_table_foreach(names->by_pid, compact_nameless, (void *)compaction);
}

GArray *jit_names_update(struct jit_names *names)
{
	GArray *replaced = g_array_new(false, false, sizeof(pid_t));
	GHashTableIter iterator;
	void *pointer;

	g_hash_table_iter_init(&iterator, names->by_pid);
	while (g_hash_table_iter_next(&iterator, NULL, &pointer)) {
		struct jit_process *process = pointer;
		/* First, since the JVM writes its map as it exits. */
		bool exited = !procfs_exists(process->pid);

		read_map(process);
		name_late(names, process);
		if (process->map)
			perf_map_sweep(process->map);
		if (process->replaced)
			g_array_append_val(replaced, process->pid);
		process->replaced = false;
		if (exited)
			g_hash_table_iter_remove(&iterator);
	}
	return replaced;
}
