#include "backend/replay/backend.h"

#include "backend/replay/event_log.h"

struct replay {
	struct backend_context context;
	char *log;
	size_t log_size, position;
	struct snapshot *memory; /* for the next RECORD_CODE */
	u64 now_ns;
	struct backend_totals totals;
};

static size_t next_size(const struct replay *replay)
{
	return *(const u64 *)(replay->log + replay->position);
}

/* NULL at the end, and also where the log is cut short. */
static const struct record_header *next_record(const struct replay *replay)
{
	size_t left = replay->log_size - MIN(replay->log_size, replay->position + sizeof(u64));

	if (!left || next_size(replay) < sizeof(struct record_header) || next_size(replay) > left)
		return NULL;
	return (const void *)(replay->log + replay->position + sizeof(u64));
}

static void skip(struct replay *replay)
{
	replay->position += sizeof(u64) + next_size(replay) + -next_size(replay) % sizeof(u64);
}

static void emit(struct replay *replay, const struct record_header *record, size_t size)
{
	const struct sample_record *sample = (const void *)record;
	const struct count_record *count = (const void *)record;
	const struct loss_record *loss = (const void *)record;

	if (record->type == RECORD_SAMPLE && sample->purpose == PURPOSE_COUNT)
		replay->totals.taken += sample->weight;
	if (record->type == RECORD_COUNT)
		replay->totals.taken += count->weight;
	if (record->type == RECORD_LOSS &&
	    (loss->loss == DROPPED_NO_ROOM || loss->loss == DROPPED_STACK_UNKNOWN ||
	     loss->loss == DROPPED_TOO_BUSY))
		replay->totals.taken += loss->count;
	if (!event_emit(&replay->context.sink, record, size))
		event_emit_loss(&replay->context.sink, DROPPED_STACK_UNKNOWN, count->weight);
}

static void play_map(struct process_table *processes, const struct map_record *record)
{
	struct mapping mapping = record->mapping;

	mapping.path = record->path;
	process_table_map(processes, process_table_get(processes, (pid_t)record->header.pid),
			  &mapping, record->header.time_ns, record->first_table);
}

/* Returns the type of the record that it has played. */
static unsigned int play(struct replay *replay)
{
	struct process_table *processes = replay->context.processes;
	const struct record_header *record = next_record(replay);
	const struct memory_record *memory = (const void *)record;
	const struct fork_record *fork = (const void *)record;
	size_t size = next_size(replay);
	pid_t pid = (pid_t)record->pid;

	skip(replay);
	replay->now_ns = MAX(replay->now_ns, record->time_ns);
	switch (record->type) {
	case LOG_FORK:
		process_table_fork(processes, pid,
				   process_table_get(processes, (pid_t)fork->parent),
				   record->time_ns);
		break;
	case LOG_EXEC:
		process_table_exec(processes, pid, record->time_ns);
		break;
	case LOG_MAP:
		play_map(processes, (const void *)record);
		break;
	case LOG_EXIT:
		process_table_exit(processes, process_table_get(processes, pid));
		break;
	case LOG_SWEEP:
		process_table_sweep(processes, record->time_ns);
		break;
	case RECORD_MEMORY:
		snapshot_add(replay->memory, memory->address, memory->bytes,
			     size - offsetof(struct memory_record, bytes));
		break;
	case RECORD_CODE:
		process_table_add_code(processes, process_table_get(processes, pid),
				       (const void *)record, replay->memory);
		snapshot_clear(replay->memory);
		break;
	default:
		emit(replay, record, size);
	}
	return record->type;
}

static unsigned int count_running(void *state)
{
	return next_record(state) && next_record(state)->type != RECORD_STOP;
}

static void start(void *state)
{
	play(state);
}

static void wait_for_nothing(void *state, struct poll_set *set)
{
}

static bool collect(void *state, bool may_postpone)
{
	while (count_running(state))
		if (play(state) == LOG_SWEEP)
			break;
	return true;
}

/* Plays the snapshots, with the script functions and mappings that their walks found. */
static void list_threads(void *state, thread_filter *wants_stack, void *context)
{
	while (count_running(state) && next_record(state)->type != LOG_SWEEP &&
	       next_record(state)->type != RECORD_SAMPLE &&
	       next_record(state)->type != RECORD_COUNT)
		play(state);
}

static void stop(void *state)
{
	while (next_record(state))
		play(state);
}

static void read_totals(void *state, struct backend_totals *totals)
{
	*totals = ((struct replay *)state)->totals;
}

static u64 now_ns(void *state)
{
	return ((struct replay *)state)->now_ns;
}

static void free_replay(void *state)
{
	struct replay *replay = state;

	snapshot_free(replay->memory);
	g_free(replay->log);
	g_free(replay);
}

static bool is_whole(struct replay replay)
{
	unsigned int starts = 0, stops = 0;

	for (; next_record(&replay); skip(&replay)) {
		starts += next_record(&replay)->type == RECORD_START && !stops;
		stops += next_record(&replay)->type == RECORD_STOP;
	}
	return starts == 1 && stops == 1 && replay.position == replay.log_size;
}

struct backend replay_backend_open(const struct backend_context *context, const char *path,
				   GError **error)
{
	static const struct backend_ops ops = { .start = start,
						.wait = wait_for_nothing,
						.collect = collect,
						.stop = stop,
						.free = free_replay,
						.count_running = count_running,
						.read_totals = read_totals,
						.list_threads = list_threads,
						.now_ns = now_ns,
						.is_replay = true };
	struct replay replay = { *context };

	if (!g_file_get_contents(path, &replay.log, &replay.log_size, error))
		return (struct backend){ 0 };
	if (!is_whole(replay)) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			    "%s is not a whole event log\nSave the events again.", path);
		g_free(replay.log);
		return (struct backend){ 0 };
	}
	replay.memory = snapshot_new();
	/* The processes that were there at the start. */
	while (next_record(&replay)->type != RECORD_START)
		play(&replay);
	return (struct backend){ &ops, g_memdup2(&replay, sizeof(replay)) };
}
