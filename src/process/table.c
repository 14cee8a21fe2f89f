#include "process/table.h"

#include <errno.h>

#include "base/clock.h"
#include "base/privilege.h"
#include "base/procfs.h"
#include "recording/losses.h"

#define REREAD_DELAY_MIN_NS NS_PER_MS
#define REREAD_DELAY_MAX_NS (2 * NS_PER_SECOND)
/* After this, a table no longer waits for the BPF programs to see a fork or exec. */
#define BIRTH_PATIENCE_NS (100 * NS_PER_MS)
/* A file outlives its processes a while, for the next one that runs it. */
#define SWEEPS_PER_FILE_SWEEP 16

struct subjects {
	const struct capture_options *options;
	struct bpf_loader *loader;
	struct sideband *sideband;
	struct recording *recording;
	struct code_files *files;
	GHashTable *by_pid;
	GPtrArray *unpublished;
	GArray *newcomers;
	bool news_lost;
	bool churned;
	u64 as_of_ns;
	u64 last_sweep_ns;
	u32 sweeps;
	u32 last_table;
};

static void free_subject(void *pointer)
{
	struct subject *subject = pointer;

	image_free(subject->image);
	stack_cache_clear(&subject->stacks);
	code_cache_free(subject->codes);
	g_free(subject);
}

struct subjects *subjects_new(const struct capture_options *options, struct bpf_loader *loader,
			      struct sideband *sideband, struct recording *recording)
{
	struct subjects *subjects = g_new(struct subjects, 1);

	*subjects = (struct subjects){
		.options = options,
		.loader = loader,
		.sideband = sideband,
		.recording = recording,
		.files = code_files_new(options->notice),
		.by_pid = g_hash_table_new_full(NULL, NULL, NULL, free_subject),
		.unpublished = g_ptr_array_new(),
		.newcomers = g_array_new(false, false, sizeof(pid_t)),
	};
	return subjects;
}

void subjects_free(struct subjects *subjects)
{
	if (!subjects)
		return;
	g_ptr_array_unref(subjects->unpublished);
	g_array_unref(subjects->newcomers);
	g_hash_table_unref(subjects->by_pid);
	code_files_free(subjects->files);
	g_free(subjects);
}

static struct subject *find(const struct subjects *subjects, pid_t pid)
{
	return g_hash_table_lookup(subjects->by_pid, GINT_TO_POINTER(pid));
}

static void mark_unpublished(struct subjects *subjects, struct subject *subject)
{
	if (!subject->unpublished && subject->pid)
		g_ptr_array_add(subjects->unpublished, subject);
	subject->unpublished = true;
}

static struct subject *begin_image(struct subjects *subjects, pid_t pid, const struct image *parent,
				   u64 start_ns)
{
	struct subject *subject = find(subjects, pid);
	struct image *image = image_new(parent, start_ns);

	if (!subject) {
		subject = g_new0(struct subject, 1);
		subject->pid = pid;
		stack_cache_init(&subject->stacks);
		subject->codes = code_cache_new();
		g_hash_table_insert(subjects->by_pid, GINT_TO_POINTER(pid), subject);
	}
	if (!subject->image || parent)
		g_array_append_val(subjects->newcomers, pid);
	image->pid = pid;
	image->previous = subject->image;
	subject->image = image;
	subject->exited = false;
	subjects->churned |= start_ns != 0;
	mark_unpublished(subjects, subject);
	return subject;
}

struct map_context {
	struct subjects *subjects;
	struct subject *subject;
	u64 time_ns;
	bool changed;
};

static void add_mapping(const struct mapping *mapping, void *pointer)
{
	struct map_context *context = pointer;
	struct subjects *subjects = context->subjects;

	if (!subjects->options->user_stacks)
		return;

	struct region region = code_files_region(subjects->files, context->subject->pid, mapping);

	region.from_ns = context->time_ns;
	/* Tables from this one on will have it. */
	region.stamp = subjects->last_table + 1;
	if (image_map(context->subject->image, &region)) {
		mark_unpublished(subjects, context->subject);
		context->changed = true;
	}
}

static void publish(struct subjects *subjects, struct subject *subject)
{
	bool done = tasks_publish(subjects->loader, subject->image, subjects->as_of_ns,
				  ++subjects->last_table, &subject->table);

	/* If not, the next sample brings us back here. */
	subject->published_ns = done ? subjects->as_of_ns : 0;
	subject->unpublished = false;
	if (subject->image->runtime)
		recording_add_runtime(subjects->recording, subject->image->runtime->name);
}

/*
 * The side-band record of a fork or exec is written before our tracepoint fires. A table as of a
 * time between the two is void, and would replace the good one that a child has from its parent.
 */
static bool is_too_early(const struct subjects *subjects, const struct subject *subject)
{
	u64 start_ns = subject->image->start_ns;

	return subjects->as_of_ns < start_ns + BIRTH_PATIENCE_NS &&
	       !tasks_have_caught_up(subjects->loader, subject->pid, start_ns, subjects->as_of_ns);
}

enum adoption {
	ADOPT_RUNNING,
	ADOPT_HELD,
	/* The kernel has told of it. If that has let it go since, it must not be followed again. */
	ADOPT_REPORTED,
};

static bool adopt(struct subjects *subjects, pid_t pid, enum adoption how, u64 start_ns)
{
	struct map_context context = { subjects, begin_image(subjects, pid, NULL, start_ns) };

	if (!procfs_exists(pid)) {
		errno = ESRCH;
		return false;
	}
	if (!privilege_may_observe(pid))
		return false;
	/* First, so that the kernel notes an exec that comes while we read. */
	if (how != ADOPT_REPORTED && !tasks_add(subjects->loader, pid, how == ADOPT_HELD))
		losses_add(subjects->recording, EVENTS_UNFOLLOWED, 1);
	context.subject->image->born_ns = tasks_born_ns(subjects->loader, pid);
	/* It may have run a set-id program before the kernel began to look out for that. */
	if (!privilege_may_observe(pid)) {
		int code = errno;

		tasks_remove(subjects->loader, pid);
		errno = code;
		return false;
	}
	return how == ADOPT_HELD || mapping_list(pid, add_mapping, &context);
}

bool subjects_adopt(struct subjects *subjects, pid_t pid, bool held)
{
	if (adopt(subjects, pid, held ? ADOPT_HELD : ADOPT_RUNNING, 0))
		return true;
	if (errno == EACCES && privilege_is_confined()) {
		losses_add(subjects->recording, EVENTS_LET_GO, 1);
		errno = EACCES;
	}
	return false;
}

/* The kernel detaches perf events at an exec of a program that is set-id, or unreadable. */
static void watch_again(struct subjects *subjects, pid_t pid)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));

	g_array_append_val(pids, pid);
	if (subjects->sideband && subjects->options->pids &&
	    !sideband_watch_processes(subjects->sideband, pids, NULL))
		losses_add(subjects->recording, EVENTS_SIDEBAND_LOST, 1);
}

static void adopt_again(struct subjects *subjects, pid_t pid, u64 start_ns)
{
	watch_again(subjects, pid);
	adopt(subjects, pid, ADOPT_REPORTED, start_ns);
}

static void apply_news(const struct sideband_event *event, void *pointer)
{
	struct subjects *subjects = pointer;
	struct subject *subject = find(subjects, event->pid);
	const struct subject *parent = find(subjects, event->parent_pid);

	switch (event->type) {
	case SIDEBAND_FORK:
		if (event->pid && parent && parent->pid &&
		    subjects->loader->settings.follow_children)
			begin_image(subjects, event->pid, parent->image, event->time_ns);
		break;
	case SIDEBAND_EXEC:
		if (event->pid && subject)
			begin_image(subjects, event->pid, NULL, event->time_ns);
		break;
	case SIDEBAND_MAP:
		if (event->pid && subject)
			add_mapping(&event->mapping,
				    &(struct map_context){ subjects, subject, event->time_ns });
		/* It has joined the cgroup, say, and then called exec. */
		else if (!subjects->options->pids && tasks_has(subjects->loader, event->pid))
			adopt(subjects, event->pid, ADOPT_REPORTED, 0);
		break;
	case SIDEBAND_LOST:
		subjects->news_lost = true;
		losses_add(subjects->recording, EVENTS_SIDEBAND_LOST, 1);
		break;
	case SIDEBAND_THROTTLED:
		losses_add(subjects->recording, EVENTS_THROTTLED, 1);
		break;
	}
}

static bool reread(struct subjects *subjects, struct subject *subject)
{
	struct map_context context = { subjects, subject, clock_now_ns() };

	mapping_list(subject->pid, add_mapping, &context);
	return context.changed;
}

static void reread_each(void *pid, void *subject, void *subjects)
{
	reread(subjects, subject);
}

static void take_news(struct subjects *subjects)
{
	subjects->as_of_ns = subjects->sideband
				     ? sideband_drain(subjects->sideband, apply_news, subjects)
				     : clock_now_ns();
}

/* A process whose perf events were detached: its exec has completed, and no mmap record came. */
static struct subject *find_detached(const struct subjects *subjects)
{
	if (!subjects->sideband || !subjects->options->user_stacks)
		return NULL;
	for (guint index = 0; index < subjects->unpublished->len; index++) {
		struct subject *subject = subjects->unpublished->pdata[index];
		const struct image *image = subject->image;

		if (!image->start_ns || image->space.regions->len || image->is_watched_again)
			continue;

		u64 born_ns = tasks_born_ns(subjects->loader, subject->pid);

		if (born_ns >= image->start_ns && born_ns <= subjects->as_of_ns)
			return subject;
	}
	return NULL;
}

/* Makes up for the news that was missed: its mappings, and the children that it has had since. */
static void catch_up(struct subjects *subjects, struct subject *subject)
{
	g_autoptr(GArray) family = g_array_new(false, false, sizeof(pid_t));

	subject->image->is_watched_again = true;
	watch_again(subjects, subject->pid);
	reread(subjects, subject);
	g_array_append_val(family, subject->pid);
	procfs_add_descendants_quickly(family);
	take_news(subjects);
	for (guint index = 1; index < family->len; index++) {
		pid_t pid = g_array_index(family, pid_t, index);
		u64 born_ns = tasks_born_ns(subjects->loader, pid);

		if (born_ns && born_ns <= subjects->as_of_ns && !find(subjects, pid))
			adopt_again(subjects, pid, born_ns);
	}
	take_news(subjects);
}

void subjects_update(struct subjects *subjects)
{
	take_news(subjects);
	for (struct subject *detached; (detached = find_detached(subjects));)
		catch_up(subjects, detached);
	if (subjects->news_lost)
		g_hash_table_foreach(subjects->by_pid, reread_each, subjects);
	subjects->news_lost = false;
	for (guint left = subjects->unpublished->len; left; left--)
		if (!is_too_early(subjects, subjects->unpublished->pdata[left - 1]))
			publish(subjects,
				g_ptr_array_remove_index_fast(subjects->unpublished, left - 1));
}

struct subject *subjects_get(struct subjects *subjects, pid_t pid, u64 time_ns)
{
	if (time_ns > subjects->as_of_ns)
		subjects_update(subjects);
	if (!find(subjects, pid)) {
		adopt_again(subjects, pid, 0);
		subjects_update(subjects);
	}
	return find(subjects, pid);
}

struct subject *subjects_born_at(struct subjects *subjects, pid_t pid, u64 born_ns)
{
	if (!find(subjects, pid) || find(subjects, pid)->image->start_ns < born_ns) {
		adopt(subjects, pid, ADOPT_REPORTED, born_ns);
		subjects_update(subjects);
	}
	return find(subjects, pid);
}

void subject_take_code(const struct subject *subject, const struct code_record *record,
		       const struct snapshot *memory)
{
	const struct image *image = subject_image_at(subject, record->header.time_ns);

	if (!image->runtime || code_cache_find(subject->codes, record->key))
		return;

	struct script_code *code = image->runtime->type->read_code(
		image->runtime, image->runtime_bias, memory, record);

	if (code)
		code_cache_add(subject->codes, record->key, code);
}

struct image *subject_image_at(const struct subject *subject, u64 time_ns)
{
	struct image *image = subject->image;

	while (image->start_ns > time_ns && image->previous)
		image = image->previous;
	return image;
}

const struct image *subjects_image(const struct subjects *subjects, pid_t pid)
{
	const struct subject *subject = find(subjects, pid);

	return subject ? subject->image : NULL;
}

void subjects_for_each_image(const struct subjects *subjects, image_callback *callback,
			     void *context)
{
	GHashTableIter iterator;
	struct subject *subject;

	g_hash_table_iter_init(&iterator, subjects->by_pid);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&subject))
		if (subject->pid && !subject->exited)
			callback(subject->image, context);
}

struct image *subjects_image_of(struct subjects *subjects, struct subject *subject,
				const struct sample_record *sample)
{
	struct image *image = subject_image_at(subject, sample->header.time_ns);

	if (image != subject->image || sample->native_end == WALK_ABSENT || !subject->pid)
		return image;
	if (image->born_ns == IMAGE_BORN_UNKNOWN)
		image->born_ns = sample->born_ns;
	/* An exec that brought no news. */
	if (sample->born_ns > image->born_ns) {
		adopt_again(subjects, subject->pid, sample->born_ns);
		subject->image->born_ns = MAX(subject->image->born_ns, sample->born_ns);
		image = subject->image;
	}
	if (subject->unpublished || subject->published_ns <= sample->born_ns) {
		mark_unpublished(subjects, subject);
		subjects_update(subjects);
	}
	return image;
}

bool subjects_reread(struct subjects *subjects, struct subject *subject)
{
	struct image *image = subject->image;
	u64 now_ns = clock_now_ns();

	if (now_ns < image->next_reread_ns)
		return false;
	/* find_detached() misses an exec that takes longer than BIRTH_PATIENCE_NS. */
	if (!image->space.regions->len && !image->is_watched_again)
		watch_again(subjects, subject->pid);

	bool changed = reread(subjects, subject);

	image->reread_delay_ns = changed ? 0
					 : CLAMP(2 * image->reread_delay_ns, REREAD_DELAY_MIN_NS,
						 REREAD_DELAY_MAX_NS);
	image->next_reread_ns = now_ns + image->reread_delay_ns;
	subjects_update(subjects);
	return changed;
}

static gboolean sweep_subject(void *pid, void *subject_pointer, void *subjects_pointer)
{
	struct subjects *subjects = subjects_pointer;
	struct subject *subject = subject_pointer;
	bool was_exited = subject->exited;

	subject->exited = subject->pid && !procfs_exists(subject->pid);
	if (was_exited && subject->exited) {
		g_ptr_array_remove_fast(subjects->unpublished, subject);
		tasks_withdraw(subjects->loader, subject->pid, &subject->table);
		return true;
	}
	if (!subject->exited && image_drop_unmapped(subject->image))
		mark_unpublished(subjects, subject);
	image_sweep(subject->image, subjects->last_sweep_ns);
	code_cache_sweep(subject->codes, subjects->loader, subjects->last_sweep_ns);
	return false;
}

void subjects_forget_stacks(struct subjects *subjects, pid_t pid)
{
	struct subject *subject = find(subjects, pid);

	if (!subject)
		return;
	subject->image->generation++;
	mark_unpublished(subjects, subject);
	subjects_update(subjects);
}

static void age_stacks(void *pid, void *subject, void *unused)
{
	stack_cache_age(&((struct subject *)subject)->stacks);
}

void subjects_age_stacks(struct subjects *subjects)
{
	g_hash_table_foreach(subjects->by_pid, age_stacks, NULL);
}

static void keep_stacks(void *pid, void *subject, void *compaction)
{
	stack_cache_keep(&((struct subject *)subject)->stacks, compaction);
}

void subjects_keep_stacks(struct subjects *subjects, struct compaction *compaction)
{
	g_hash_table_foreach(subjects->by_pid, keep_stacks, compaction);
}

GArray *subjects_take_newcomers(struct subjects *subjects)
{
	GArray *pids = subjects->newcomers;

	subjects->newcomers = g_array_new(false, false, sizeof(pid_t));
	return pids;
}

bool subjects_have_churned(const struct subjects *subjects)
{
	return subjects->churned;
}

void subjects_sweep(struct subjects *subjects)
{
	subjects->churned = false;
	subjects_update(subjects);
	tasks_reap(subjects->loader);
	g_hash_table_foreach_remove(subjects->by_pid, sweep_subject, subjects);
	if (++subjects->sweeps % SWEEPS_PER_FILE_SWEEP == 0)
		code_files_sweep(subjects->files);
	subjects->last_sweep_ns = subjects->as_of_ns;
	if (subjects->unpublished->len)
		subjects_update(subjects);
}

unsigned int subjects_count_running(const struct subjects *subjects)
{
	GHashTableIter iterator;
	unsigned int count = 0;
	void *pid;

	g_hash_table_iter_init(&iterator, subjects->by_pid);
	while (g_hash_table_iter_next(&iterator, &pid, NULL))
		count += procfs_thread_is_alive(procfs_live_thread(GPOINTER_TO_INT(pid))) &&
			 tasks_has(subjects->loader, GPOINTER_TO_INT(pid));
	return count;
}
