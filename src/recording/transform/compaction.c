#include "recording/transform/compaction.h"

#include "recording/intern/string_pool.h"

/* A source file may change or vanish before it is reread, so this much unused text is kept. */
#define UNUSED_SOURCES_MAX_BYTES (2UL << 20)
#define SOURCE_OVERHEAD_BYTES 1024

struct compaction {
	struct recording *recording;
	GArray *old, *pending;
	uint32_t *stacks; /* by old id; STACK_EMPTY until it is kept */
	uint32_t *frames; /* by old id */
};

/* Returns a new array that has 0 for each frame in a stack, and COMPACTION_GONE for the others. */
static uint32_t *find_used_frames(const struct recording *recording)
{
	uint32_t *ids = g_new(uint32_t, recording->frames->len);

	for (uint32_t id = 0; id < recording->frames->len; id++)
		ids[id] = COMPACTION_GONE;
	for (uint32_t stack = STACK_EMPTY + 1; stack < recording->stacks->len; stack++)
		for (uint32_t id = recording_stack(recording, stack)->frame + 1; id--;
		     id = recording_frame(recording, id)->inlined_in)
			ids[id] = 0;
	return ids;
}

static void keep_mapping(const struct file_mapping *mapping)
{
	if (!mapping)
		return;
	intern_mark(mapping);
	string_pool_mark(mapping->path);
	string_pool_mark(mapping->build_id);
}

/* Returns a new array of the new ids. */
static uint32_t *compact_frames(struct recording *recording)
{
	uint32_t *ids = find_used_frames(recording), kept = 0;
	g_autoptr(GPtrArray) old = recording->frames;
	g_autofree bool *is_shared = g_new(bool, old->len);

	for (uint32_t id = 0; id < old->len; id++) {
		void *shared = NULL;

		g_hash_table_lookup_extended(recording->frame_ids, old->pdata[id], &shared, NULL);
		is_shared[id] = shared == old->pdata[id];
		if (ids[id] != COMPACTION_GONE)
			ids[id] = kept++;
	}
	g_hash_table_remove_all(recording->frame_ids);
	g_array_set_size(recording->revised, 0);
	recording->frames = g_ptr_array_new_full(kept, g_free);
	for (uint32_t id = 0; id < old->len; id++) {
		if (ids[id] == COMPACTION_GONE)
			continue;

		struct frame *frame = g_steal_pointer(&old->pdata[id]);

		if (frame->inlined_in)
			frame->inlined_in = ids[frame->inlined_in - 1] + 1;
		string_pool_mark(frame->name);
		string_pool_mark(frame->file);
		string_pool_mark(frame->path);
		string_pool_mark(frame->module);
		string_pool_mark(frame->builtin_name);
		string_pool_mark(frame->plain_name);
		string_pool_mark(frame->package);
		keep_mapping(frame->mapping);
		g_ptr_array_add(recording->frames, frame);
		if (is_shared[id])
			g_hash_table_insert(recording->frame_ids, frame, GUINT_TO_POINTER(ids[id]));
	}
	intern_table_sweep(&recording->mappings);
	return ids;
}

/* Of unused sources, the earliest read are kept: they are likeliest to be the program's own. */
static void compact_sources(struct recording *recording)
{
	g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
	struct source *sources = (void *)recording->sources->data;
	size_t unused_bytes = 0;
	guint kept = 0;

	for (uint32_t id = 0; id < recording->frames->len; id++)
		g_hash_table_add(paths, (void *)recording_frame(recording, id)->path);
	for (guint index = 0; index < recording->sources->len; index++) {
		bool is_used = g_hash_table_contains(paths, sources[index].path);

		unused_bytes += is_used ? 0 : strlen(sources[index].text) + SOURCE_OVERHEAD_BYTES;
		if (is_used || unused_bytes <= UNUSED_SOURCES_MAX_BYTES) {
			string_pool_mark(sources[index].path);
			sources[kept++] = sources[index];
		} else {
			g_free(sources[index].text);
		}
	}
	g_array_set_size(recording->sources, kept);
}

static void keep_thread(const struct thread *thread)
{
	string_pool_mark(thread->name);
	string_pool_mark(thread->script_name);
	if (!thread->process)
		return;
	intern_mark(thread->process);
	string_pool_mark(thread->process->name);
	string_pool_mark(thread->process->container_id);
	string_pool_mark(thread->process->service);
}

static void keep_samples(struct compaction *compaction)
{
	struct recording *recording = compaction->recording;
	g_autoptr(GPtrArray) threads = recording->threads;

	g_hash_table_remove_all(recording->thread_ids);
	g_array_set_size(recording->revised_threads, 0);
	recording->threads = g_ptr_array_new_with_free_func(g_free);
	for (guint index = 0; index < recording->samples->len; index++) {
		struct sample *sample = &g_array_index(recording->samples, struct sample, index);

		sample->stack = compaction_keep(compaction, sample->stack);
		sample->thread = recording_add_thread(recording, threads->pdata[sample->thread]);
		keep_thread(recording_thread(recording, sample->thread));
	}
	intern_table_sweep(&recording->processes);
	g_array_set_size(recording->revised_processes, 0);
}

static void keep_tags_and_task(const struct tag_set *set, const struct task_info *task)
{
	intern_mark(set);
	for (size_t index = 0; set && index < set->count; index++) {
		string_pool_mark(set->tags[index].name);
		string_pool_mark(set->tags[index].value);
	}
	intern_mark(task);
	if (task) {
		string_pool_mark(task->name);
		string_pool_mark(task->kind);
	}
}

static void compact_tags_and_tasks(struct recording *recording)
{
	g_autoptr(GPtrArray) old_sets = g_ptr_array_copy(recording->tag_sets.items, NULL, NULL);
	g_autoptr(GPtrArray) old_tasks = g_ptr_array_copy(recording->tasks.items, NULL, NULL);
	struct sample *samples = (void *)recording->samples->data;

	for (guint index = 0; index < recording->samples->len; index++)
		keep_tags_and_task(old_sets->pdata[samples[index].tags],
				   old_tasks->pdata[samples[index].task]);
	intern_table_sweep(&recording->tag_sets);
	intern_table_sweep(&recording->tasks);
	for (guint index = 0; index < recording->samples->len; index++) {
		samples[index].tags = intern_id(old_sets->pdata[samples[index].tags]);
		samples[index].task = intern_id(old_tasks->pdata[samples[index].task]);
	}
}

struct compaction *compaction_begin(struct recording *recording)
{
	struct compaction *compaction = g_new(struct compaction, 1);

	*compaction = (struct compaction){
		.recording = recording,
		.old = g_array_copy(recording->stacks),
		.pending = g_array_new(false, false, sizeof(uint32_t)),
		.stacks = g_new0(uint32_t, recording->stacks->len),
		.frames = compact_frames(recording),
	};
	compact_sources(recording);
	g_array_set_size(recording->stacks, STACK_EMPTY + 1);
	g_hash_table_remove_all(recording->stack_ids);
	keep_samples(compaction);
	compact_tags_and_tasks(recording);
	if (recording->frames_listener.on_compaction)
		recording->frames_listener.on_compaction(recording->frames_listener.context,
							 compaction);
	return compaction;
}

uint32_t compaction_keep(struct compaction *compaction, uint32_t stack)
{
	const struct stack *old = (const void *)compaction->old->data;
	GArray *pending = g_array_set_size(compaction->pending, 0);

	for (uint32_t at = stack; at != STACK_EMPTY && compaction->stacks[at] == STACK_EMPTY;
	     at = old[at].caller)
		g_array_append_val(pending, at);
	for (guint index = pending->len; index--;) {
		uint32_t at = g_array_index(pending, uint32_t, index);

		compaction->stacks[at] = recording_add_stack(compaction->recording,
							     compaction->stacks[old[at].caller],
							     compaction->frames[old[at].frame]);
	}
	return compaction->stacks[stack];
}

void compaction_keep_string(struct compaction *compaction, const char *string)
{
	string_pool_mark(string);
}

uint32_t compaction_frame(const struct compaction *compaction, uint32_t frame)
{
	return compaction->frames[frame];
}

void compaction_end(struct compaction *compaction)
{
	string_pool_sweep(compaction->recording->strings);
	g_array_unref(compaction->old);
	g_array_unref(compaction->pending);
	g_free(compaction->stacks);
	g_free(compaction->frames);
	g_free(compaction);
}
