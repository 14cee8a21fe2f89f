#include "process/table.h"

#include "base/clock.h"
#include "base/procfs.h"

#define REREAD_DELAY_MIN_NS NS_PER_MS
#define REREAD_DELAY_MAX_NS (2 * NS_PER_SECOND)
/* A file stays open for a while after its last process, since the next may run it too. */
#define SWEEPS_PER_FILE_SWEEP 16

struct process_table {
	GHashTable *by_pid;
	struct code_files *files;
	struct {
		const struct process_observer *callbacks; /* NULL in a free slot */
		void *context;
	} observers[PROCESS_OBSERVERS_MAX];
	bool needs_sweep;
	u32 sweeps;
	u64 last_sweep_ns;
};

#define PUBLISH(table, event, ...)                                                                 \
	do {                                                                                       \
		for (unsigned int each = 0; each < PROCESS_OBSERVERS_MAX; each++) {                \
			const struct process_observer *observer =                                  \
				(table)->observers[each].callbacks;                                \
                                                                                                   \
			if (observer && observer->event)                                           \
				observer->event((table)->observers[each].context, __VA_ARGS__);    \
		}                                                                                  \
	} while (0)

static void free_process(void *pointer)
{
	struct process *process = pointer;

	identity_clear(&process->identity);
	image_free(process->image);
	code_cache_free(process->codes);
	g_free(process);
}

struct process_table *process_table_new(void)
{
	struct process_table *table = g_new0(struct process_table, 1);

	table->by_pid = g_hash_table_new_full(NULL, NULL, NULL, free_process);
	table->files = code_files_new();
	return table;
}

void process_table_free(struct process_table *table)
{
	g_hash_table_unref(table->by_pid);
	code_files_free(table->files);
	g_free(table);
}

unsigned int process_table_add_observer(struct process_table *table,
					const struct process_observer *observer, void *context)
{
	unsigned int key = 0;

	while (key < PROCESS_OBSERVERS_MAX && table->observers[key].callbacks)
		key++;
	g_assert(key < PROCESS_OBSERVERS_MAX);
	table->observers[key].callbacks = observer;
	table->observers[key].context = context;
	return key;
}

static void remove_state(struct process_table *table, struct process *process, unsigned int key)
{
	if (process->states[key] && table->observers[key].callbacks->on_remove)
		table->observers[key].callbacks->on_remove(table->observers[key].context, process,
							   process->states[key]);
	process->states[key] = NULL;
}

void process_table_remove_observer(struct process_table *table, unsigned int key)
{
	g_autoptr(GPtrArray) processes = process_table_list(table, key);

	for (guint index = 0; index < processes->len; index++)
		remove_state(table, processes->pdata[index], key);
	table->observers[key].callbacks = NULL;
}

struct process *process_table_find(const struct process_table *table, pid_t pid)
{
	return g_hash_table_lookup(table->by_pid, GINT_TO_POINTER(pid));
}

struct process *process_table_get(struct process_table *table, pid_t pid)
{
	return process_table_find(table, pid) ?: process_table_exec(table, pid, 0);
}

GPtrArray *process_table_list(const struct process_table *table, unsigned int key)
{
	GPtrArray *processes = g_ptr_array_new();
	GHashTableIter iterator;
	void *process;

	g_hash_table_iter_init(&iterator, table->by_pid);
	while (g_hash_table_iter_next(&iterator, NULL, &process))
		if (process_state(process, key))
			g_ptr_array_add(processes, process);
	return processes;
}

void process_table_for_each(const struct process_table *table, process_callback *callback,
			    void *context)
{
	GHashTableIter iterator;
	struct process *process;

	g_hash_table_iter_init(&iterator, table->by_pid);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&process))
		if (process->pid && !process->has_exited)
			callback(process, context);
}

static struct process *begin_image(struct process_table *table, pid_t pid, struct process *parent,
				   u64 time_ns)
{
	struct process *process = process_table_find(table, pid);
	struct image *image = image_new(pid, parent ? parent->image : NULL, time_ns);
	bool is_new = !process || parent || process->has_exited;

	if (!process) {
		process = g_new0(struct process, 1);
		process->pid = pid;
		process->codes = code_cache_new();
		g_hash_table_insert(table->by_pid, GINT_TO_POINTER(pid), process);
	}
	image->previous = process->image;
	process->image = image;
	process->has_exited = false;
	table->needs_sweep |= time_ns != 0;
	if (is_new) {
		identity_clear(&process->identity);
		if (parent)
			identity_inherit(&process->identity,
					 identity_read(&parent->identity, parent->pid), time_ns);
		PUBLISH(table, on_start, process, parent);
	} else {
		identity_exec(&process->identity);

		PUBLISH(table, on_exec, process);
	}
	PUBLISH(table, on_change, process);
	return process;
}

struct process *process_table_fork(struct process_table *table, pid_t pid, struct process *parent,
				   u64 time_ns)
{
	return begin_image(table, pid, parent, time_ns);
}

struct process *process_table_exec(struct process_table *table, pid_t pid, u64 time_ns)
{
	return begin_image(table, pid, NULL, time_ns);
}

bool process_table_map(struct process_table *table, struct process *process,
		       const struct mapping *mapping, u64 time_ns, u32 first_table)
{
	struct region region = code_files_region(table->files, process->pid, mapping);

	region.from_ns = time_ns;
	region.first_table = first_table;
	if (!image_map(process->image, &region))
		return false;
	PUBLISH(table, on_map, process, mapping, &region);
	PUBLISH(table, on_change, process);
	return true;
}

struct maps_reader {
	struct process_table *table;
	struct process *process;
	u64 time_ns;
	u32 first_table;
	bool found_new;
};

static void map_listed(const struct mapping *mapping, void *context)
{
	struct maps_reader *reader = context;

	reader->found_new |= process_table_map(reader->table, reader->process, mapping,
					       reader->time_ns, reader->first_table);
}

bool process_table_read_maps(struct process_table *table, struct process *process, u64 time_ns,
			     u32 first_table)
{
	return mapping_list(process->pid, map_listed,
			    &(struct maps_reader){ table, process, time_ns, first_table });
}

bool process_table_reread_maps(struct process_table *table, struct process *process,
			       u32 first_table)
{
	struct maps_reader reader = { table, process, clock_now_ns(), first_table };
	struct image *image = process->image;

	if (reader.time_ns < image->next_reread_ns)
		return false;
	mapping_list(process->pid, map_listed, &reader);
	image->reread_delay_ns = reader.found_new ? 0
						  : CLAMP(2 * image->reread_delay_ns,
							  REREAD_DELAY_MIN_NS, REREAD_DELAY_MAX_NS);
	image->next_reread_ns = reader.time_ns + image->reread_delay_ns;
	return reader.found_new;
}

void process_table_add_code(struct process_table *table, struct process *process,
			    const struct code_record *record, const struct snapshot *memory)
{
	const struct loaded_runtime *loaded = runtimes_find(
		process_image_at(process, record->header.time_ns)->runtimes, record->runtime);

	if (!loaded || code_cache_find(process->codes, record->key))
		return;

	struct script_code *code =
		loaded->runtime->type->read_code(loaded->runtime, loaded->bias, memory, record);

	if (code)
		code_cache_add(process->codes, record->key, code);
	PUBLISH(table, on_code, record, memory);
}

void process_table_exit(struct process_table *table, struct process *process)
{
	process->has_exited = table->needs_sweep = true;
	process->exit_sweep = table->sweeps;
	PUBLISH(table, on_exit, process);
}

void process_table_poll_exits(struct process_table *table)
{
	g_autoptr(GList) processes = g_hash_table_get_values(table->by_pid);

	for (const GList *at = processes; at; at = at->next) {
		struct process *process = at->data;
		bool exists = !process->pid || procfs_exists(process->pid);

		/* The pid was reused by a process whose fork was not reported. */
		if (exists && process->has_exited) {
			process->has_exited = false;
			identity_clear(&process->identity);
		} else if (!exists && !process->has_exited) {
			process_table_exit(table, process);
		}
	}
}

static void publish_eviction(void *context, u64 key)
{
	PUBLISH((struct process_table *)context, on_code_evicted, key);
}

static void sweep_process(struct process_table *table, struct process *process)
{
	if (process->has_exited && process->exit_sweep != table->sweeps) {
		/* The last to be added first, since it may still use what earlier ones keep. */
		for (unsigned int key = PROCESS_OBSERVERS_MAX; key--;)
			remove_state(table, process, key);
		g_hash_table_remove(table->by_pid, GINT_TO_POINTER(process->pid));
		return;
	}
	table->needs_sweep |= process->has_exited;
	if (!process->has_exited && image_drop_unmapped(process->image))
		PUBLISH(table, on_change, process);
	image_sweep(process->image, table->last_sweep_ns);
	code_cache_sweep(process->codes, table->last_sweep_ns, publish_eviction, table);
}

void process_table_sweep(struct process_table *table, u64 drained_ns)
{
	g_autoptr(GList) processes = g_hash_table_get_values(table->by_pid);

	PUBLISH(table, on_sweep, drained_ns);
	table->needs_sweep = false;
	for (const GList *at = processes; at; at = at->next)
		sweep_process(table, at->data);
	if (++table->sweeps % SWEEPS_PER_FILE_SWEEP == 0)
		code_files_sweep(table->files);
	table->last_sweep_ns = drained_ns;
}

bool process_table_needs_sweep(const struct process_table *table)
{
	return table->needs_sweep;
}

void process_table_invalidate_stacks(struct process_table *table, struct process *process)
{
	process->image->generation++;
	PUBLISH(table, on_change, process);
}

struct process_info process_describe(struct process *process)
{
	const struct identity *identity = identity_read(&process->identity, process->pid);

	return (struct process_info){ .pid = process->pid,
				      .start_ns = identity->start_ns,
				      .name = identity->name,
				      .container_id = identity->container,
				      .service = identity->service };
}

struct image *process_image_at(const struct process *process, u64 time_ns)
{
	struct image *image = process->image;

	while (image->start_ns > time_ns && image->previous)
		image = image->previous;
	return image;
}

const char *process_table_refusal(const struct process_table *table, const char *name)
{
	return code_files_refusal(table->files, name);
}
