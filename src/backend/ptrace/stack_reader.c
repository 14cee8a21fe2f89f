#include "backend/ptrace/stack_reader.h"

#include "base/clock.h"
#include "base/privilege.h"
#include "base/procfs.h"
#include "ptrace/stopped.h"
#include "walk/user/user_walk.h"

struct stack_reader {
	struct process_table *processes;
	unsigned int key; /* its state only says that the process's mappings have been read */
	struct user_walk *walk;
	struct sample_record start; /* without frames */
};

struct stack_reader *stack_reader_new(struct process_table *processes)
{
	static const struct process_observer observer = { 0 };
	struct stack_reader *reader = g_new0(struct stack_reader, 1);

	reader->processes = processes;
	reader->key = process_table_add_observer(processes, &observer, NULL);
	reader->walk = user_walk_new(&(struct user_walk_options){ .processes = processes });
	return reader;
}

void stack_reader_free(struct stack_reader *reader)
{
	user_walk_free(reader->walk);
	process_table_remove_observer(reader->processes, reader->key);
	g_free(reader);
}

struct process *stack_reader_process(struct stack_reader *reader, const struct tracee *tracee)
{
	struct process *process = process_table_find(reader->processes, tracee->pid);

	if (process_state(process, reader->key) &&
	    process->image->start_ns >= tracee->image_start_ns)
		return process;
	process = process_table_exec(reader->processes, tracee->pid, tracee->image_start_ns);
	process_set_state(process, reader->key, reader);
	if (privilege_may_observe(tracee->pid))
		process_table_read_maps(reader->processes, process, 0, 0);
	return process;
}

/* Whether a library on the stack has been unloaded, and another mapped in its place. */
static bool has_stale_code(const struct image *image, const struct sample_record *sample)
{
	const struct native_frame *frames =
		(const void *)&sample->words[sample_native_start(sample)];
	g_autoptr(GHashTable) checked = g_hash_table_new(NULL, NULL);

	for (size_t index = 0; index < sample->native_count; index++) {
		const struct region *region = address_space_find(
			&image->space, frames[index].address, sample->header.time_ns);
		const struct code_file *file = region ? region->file : NULL;

		if (!region ||
		    (file && (file->is_program || file->runtime || !file->mapping.inode)))
			continue;
		if (!g_hash_table_add(checked, (void *)region))
			continue;

		g_autofree char *path = mapping_path_at(image->pid, region->start, region->end);

		if (g_strcmp0(path, file ? file->mapping.path : NULL) != 0 &&
		    (file || !mapping_is_memory(path)))
			return true;
	}
	return false;
}

static struct sample_record *walk(struct stack_reader *reader, struct process *process,
				  const struct blocked_thread *blocked)
{
	reader->start.header.time_ns = clock_now_ns();
	return user_walk_blocked(reader->walk, blocked, &reader->start, process, process->image);
}

struct sample_record *stack_reader_walk(struct stack_reader *reader, const struct tracee *tracee)
{
	struct process *process = stack_reader_process(reader, tracee);
	struct sample_record *start = &reader->start;
	struct blocked_thread blocked = { 0 };
	struct procfs_thread thread = { 0 };

	procfs_read_thread(tracee->tid, &thread);
	memset(start, 0, offsetof(struct sample_record, words));
	start->header.type = RECORD_SAMPLE;
	start->header.pid = start->key.pid = tracee->pid;
	start->key.tid = tracee->tid;
	memcpy(start->key.comm, thread.name, COMM_BYTES);
	start->image_start_ns = tracee->image_start_ns;
	start->stack_start = thread.stack_start;
	start->uid = thread.uid;
	start->gid = thread.gid;
	stopped_read_registers(tracee->tid, start, &blocked);

	struct sample_record *sample = walk(reader, process, &blocked);
	bool is_stale = has_stale_code(process->image, sample);

	if (is_stale)
		process->image->next_reread_ns = 0;
	if ((is_stale || sample->native_end == WALK_DEFERRED ||
	     sample->native_end == WALK_NO_ROW) &&
	    process_table_reread_maps(reader->processes, process, 0))
		sample = walk(reader, process, &blocked);
	return sample;
}

void stack_reader_read_receiver(struct stack_reader *reader, char name[HEAP_RECEIVER_BYTES])
{
	user_walk_read_receiver(reader->walk, name, HEAP_RECEIVER_BYTES);
}
