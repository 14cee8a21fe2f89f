#include "backend/ptrace/stacks.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "ptrace/stopped.h"
#include "walk/user/user_walk.h"

struct stacks {
	struct recording *recording;
	struct subjects *subjects;
	struct symbolizer *symbolizer;
	struct stack_builder *builder;
	struct user_walk *walk;
	struct sample_record sample;
};

struct stacks *stacks_new(const struct capture_options *options, struct recording *recording)
{
	g_autofree char *directory = procfs_directory(g_array_index(options->pids, pid_t, 0));
	struct stacks *stacks = g_new0(struct stacks, 1);

	stacks->recording = recording;
	stacks->subjects = subjects_new(options, NULL, NULL, recording);
	stacks->symbolizer = symbolizer_new(recording, options, NULL, directory);
	stacks->builder = stack_builder_new(recording, stacks->symbolizer, NULL);
	stacks->walk = user_walk_new(NULL);
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	user_walk_free(stacks->walk);
	stack_builder_free(stacks->builder);
	symbolizer_free(stacks->symbolizer);
	subjects_free(stacks->subjects);
	g_free(stacks);
}

const struct image *stacks_image(struct stacks *stacks, const struct tracee *tracee)
{
	return subjects_born_at(stacks->subjects, tracee->pid, tracee->born_ns)->image;
}

/* No news tells us when a library is unloaded, and another takes its place. */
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
		    (file && (file->is_program || file->runtime || !file->mapping.inode)) ||
		    !g_hash_table_add(checked, (void *)region))
			continue;

		g_autofree char *path = mapping_path_at(image->pid, region->start, region->end);

		if (g_strcmp0(path, file ? file->mapping.path : NULL) != 0 &&
		    (file || !mapping_is_memory(path)))
			return true;
	}
	return false;
}

static const struct sample_record *walk(struct stacks *stacks, struct subject *subject,
					const struct blocked_thread *blocked)
{
	stacks->sample.header.time_ns = clock_now_ns();
	return user_walk_blocked(stacks->walk, blocked, &stacks->sample, subject, subject->image);
}

struct resolved_stack stacks_take(struct stacks *stacks, const struct tracee *tracee,
				  char *receiver)
{
	struct subject *subject = subjects_born_at(stacks->subjects, tracee->pid, tracee->born_ns);
	struct sample_record *start = &stacks->sample;
	struct blocked_thread blocked = { 0 };
	struct procfs_thread thread = { 0 };

	procfs_read_thread(tracee->tid, &thread);
	memset(start, 0, offsetof(struct sample_record, words));
	start->header.pid = start->key.pid = tracee->pid;
	start->key.tid = tracee->tid;
	start->born_ns = tracee->born_ns;
	start->stack_start = thread.stack_start;
	start->uid = thread.uid;
	start->gid = thread.gid;
	stopped_read_registers(tracee->tid, start, &blocked);

	const struct sample_record *sample = walk(stacks, subject, &blocked);
	bool is_stale = has_stale_code(subject->image, sample);

	if (is_stale)
		subject->image->next_reread_ns = 0;
	if ((is_stale || sample->native_end == WALK_DEFERRED ||
	     sample->native_end == WALK_NO_ROW) &&
	    subjects_reread(stacks->subjects, subject))
		sample = walk(stacks, subject, &blocked);
	if (receiver)
		user_walk_read_receiver(stacks->walk, receiver, HEAP_RECEIVER_BYTES);
	return stack_builder_build(stacks->builder, subject, subject->image, sample);
}

struct resolved_stack stacks_stand_in(struct stacks *stacks, bool is_in_kernel)
{
	uint32_t frame =
		is_in_kernel ? symbolizer_marker(stacks->symbolizer, "[kernel]", FRAME_KERNEL, 0)
			     : symbolizer_marker(stacks->symbolizer, STACK_BUILDER_MISSED_USER,
						 FRAME_MARKER, 0);

	return (struct resolved_stack){ recording_add_stack(stacks->recording, STACK_EMPTY, frame),
					is_in_kernel ? PARTIAL_IN_KERNEL : MISSED_NOT_CAUGHT };
}

void stacks_tend(struct stacks *stacks)
{
	g_array_unref(symbolizer_update(stacks->symbolizer));
	g_array_unref(subjects_take_newcomers(stacks->subjects));
	subjects_sweep(stacks->subjects);
}

void stacks_finish(struct stacks *stacks)
{
	symbolizer_finish(stacks->symbolizer);
}
