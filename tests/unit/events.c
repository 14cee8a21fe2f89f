#include "events.h"

#include <unistd.h>

#include "backend/replay/backend.h"
#include "format/formats.h"

static char *path;
static FILE *file;
static volatile int calls;

__attribute__((noinline)) void outer_function(void)
{
	calls += 1;
}

__attribute__((noinline)) void inner_function(void)
{
	calls += 2;
}

__attribute__((noinline)) void other_function(void)
{
	calls += 3;
}

void events_write(const void *record, size_t size)
{
	event_log_write(file, record, size);
}

void events_header(unsigned int type, pid_t pid, u64 time_ns)
{
	struct record_header header = { type, 0, pid, time_ns };

	EVENT(header);
}

struct wanted {
	pid_t pid;
	u64 function, address, time_ns;
	u32 first_table;
};

static void map_if_wanted(const struct mapping *own, void *context)
{
	const struct wanted *wanted = context;
	struct mapping moved = *own;

	moved.start += wanted->address - wanted->function;
	moved.end += wanted->address - wanted->function;
	if (own->start <= wanted->function && wanted->function < own->end)
		event_log_write_map(file, wanted->pid, &moved, wanted->time_ns,
				    wanted->first_table);
}

void events_map(pid_t pid, const void *function, const void *address, u64 time_ns, u32 first_table)
{
	assert_true(mapping_list(
		getpid(), map_if_wanted,
		&(struct wanted){ pid, (u64)function, (u64)address, time_ns, first_table }));
}

void events_begin(void)
{
	file = fdopen(g_file_open_tmp(NULL, &path, NULL), "w");
	events_header(LOG_EXEC, PARENT, 0);
	events_map(PARENT, outer_function, outer_function, 0, 1);
	events_header(RECORD_START, 0, START_NS);
}

struct sample_record *events_sample(pid_t pid, u64 time_ns, u64 id, const void *const *stack)
{
	static struct sample_record sample;
	struct native_frame *frames = (void *)sample.words;

	sample = (struct sample_record){ .header = { RECORD_SAMPLE, 0, pid, time_ns },
					 .key = { id, pid, pid, .comm = "app" },
					 .weight = 1,
					 .native_end = WALK_WHOLE };
	for (; stack && *stack; stack++)
		frames[sample.native_count++] = (struct native_frame){ .address = (u64)*stack };
	return &sample;
}

void events_write_sample(const struct sample_record *sample)
{
	events_write(sample, sample_record_size(sample));
}

void events_describe(pid_t pid, u64 id, const void *const *stack)
{
	struct sample_record *sample = events_sample(pid, START_NS, id, stack);

	sample->purpose = PURPOSE_DESCRIBE;
	events_write_sample(sample);
}

void events_count(pid_t pid, u64 id, u64 weight)
{
	struct count_record record = { { RECORD_COUNT, 0, pid },
				       { id, pid, pid, .comm = "app" },
				       weight };

	EVENT(record);
}

void events_snapshot(pid_t tid, u64 time_ns, struct blocked_thread thread, enum lock_state lock,
		     const void *const *stack)
{
	struct sample_record *sample = events_sample(PARENT, time_ns, 0, stack);

	sample->key.tid = tid;
	sample->lock = lock;

	g_autofree struct thread_snapshot *snapshot = thread_snapshot_new(&thread, sample, stack);

	events_write(snapshot,
		     offsetof(struct thread_snapshot, sample) + sample_record_size(sample));
}

static struct backend open_log(const struct backend_context *context, GError **error)
{
	return replay_backend_open(context, path, error);
}

struct pipeline *events_start(u64 stop_ns, struct pipeline_options given)
{
	static struct pipeline_options options;

	events_header(RECORD_STOP, 0, stop_ns);
	assert_int_equal(fclose(file), 0);
	options = given;
	options.config.user_stacks = true;
	options.open_backend = open_log;

	struct pipeline *pipeline = pipeline_new(&options, recording_new(), NULL);

	unlink(path);
	g_free(path);
	assert_non_null(pipeline);
	pipeline->collect_interval_ns = 0;
	pipeline_start(pipeline);
	return pipeline;
}

void events_step(struct pipeline *pipeline)
{
	assert_true(pipeline_step(pipeline, &(struct poll_set){ 0 }));
}

struct recording *events_finish(struct pipeline *pipeline)
{
	struct recording *recording = pipeline->recording;

	while (pipeline_count_running(pipeline))
		events_step(pipeline);
	pipeline_stop(pipeline);
	pipeline_finish(pipeline);
	pipeline_free(pipeline);
	return recording;
}

static int compare_lines(const void *one, const void *other)
{
	return strcmp(*(char *const *)one, *(char *const *)other);
}

/* The lines are expected in alphabetical order. */
void assert_folded(const struct recording *recording, const char *expected)
{
	g_autofree char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	folded_format.write(&(struct report_options){ .view.frames = VIEW_ALL }, recording, stream);
	fclose(stream);

	g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);

	qsort(lines, g_strv_length(lines), sizeof(*lines), compare_lines);

	g_autofree char *sorted = g_strjoinv("\n", lines);

	assert_string_equal(sorted, expected);
}

uint64_t loss_count(const struct recording *recording, enum capture_loss loss)
{
	g_autoptr(Recording) example = recording_new();

	losses_add(example, loss, 1);
	for (guint index = 0; index < recording->losses->len; index++) {
		const struct loss *found = &g_array_index(recording->losses, struct loss, index);

		if (g_str_equal(found->code, g_array_index(example->losses, struct loss, 0).code))
			return found->count;
	}
	return 0;
}
