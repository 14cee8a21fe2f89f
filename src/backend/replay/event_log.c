#include "backend/replay/event_log.h"

static void write_parts(FILE *file, const void *head, size_t head_size, const void *tail,
			size_t tail_size)
{
	u64 size = head_size + tail_size, padding = 0;

	fwrite(&size, sizeof(size), 1, file);
	fwrite(head, 1, head_size, file);
	fwrite(tail, 1, tail_size, file);
	fwrite(&padding, 1, -size % sizeof(u64), file);
}

void event_log_write(FILE *file, const void *record, size_t size)
{
	write_parts(file, record, size, "", 0);
}

void event_log_write_map(FILE *file, pid_t pid, const struct mapping *mapping, u64 time_ns,
			 u32 first_table)
{
	struct map_record record = { { LOG_MAP, 0, pid, time_ns }, *mapping, first_table };

	write_parts(file, &record, sizeof(record), mapping->path, strlen(mapping->path) + 1);
}

static void write_header(FILE *file, enum log_record_type type, pid_t pid, u64 time_ns)
{
	event_log_write(file, &(struct record_header){ type, 0, pid, time_ns },
			sizeof(struct record_header));
}

static void on_exec(void *file, struct process *process)
{
	write_header(file, LOG_EXEC, process->pid, process->image->start_ns);
}

static void on_start(void *file, struct process *process, const struct process *parent)
{
	struct fork_record record = { { LOG_FORK, 0, process->pid, process->image->start_ns },
				      parent ? parent->pid : 0 };

	if (parent)
		event_log_write(file, &record, sizeof(record));
	else
		on_exec(file, process);
}

static void on_map(void *file, struct process *process, const struct mapping *mapping,
		   const struct region *region)
{
	event_log_write_map(file, process->pid, mapping, region->from_ns, region->first_table);
}

static void write_memory(void *file, uint64_t address, const void *bytes, size_t size)
{
	struct memory_record record = { { RECORD_MEMORY }, address };

	write_parts(file, &record, offsetof(struct memory_record, bytes), bytes, size);
}

static void on_code(void *file, const struct code_record *given, const struct snapshot *memory)
{
	struct code_record record = *given;

	record.header.type = RECORD_CODE;
	snapshot_for_each(memory, write_memory, file);
	event_log_write(file, &record, sizeof(record));
}

static void on_process_exit(void *file, struct process *process)
{
	write_header(file, LOG_EXIT, process->pid, 0);
}

static void on_sweep(void *file, u64 drained_ns)
{
	write_header(file, LOG_SWEEP, 0, drained_ns);
}

/* A count that the sink refuses is not logged: it is emitted again, or counted as lost. */
static bool take_event(void *context, const struct record_header *record, size_t size)
{
	const struct event_recorder *recorder = context;
	bool is_taken = event_emit(&recorder->sink, record, size);

	if (is_taken)
		event_log_write(recorder->file, record, size);
	return is_taken;
}

struct backend_context event_log_record(struct event_recorder *recorder,
					const struct backend_context *context)
{
	static const struct process_observer observer = { .on_start = on_start,
							  .on_exec = on_exec,
							  .on_map = on_map,
							  .on_code = on_code,
							  .on_exit = on_process_exit,
							  .on_sweep = on_sweep };

	recorder->sink = context->sink;
	process_table_add_observer(context->processes, &observer, recorder->file);
	return (struct backend_context){ context->config,
					 context->processes,
					 { take_event, recorder } };
}
