#include "format/output/dump_groups.h"

#include "recording/intern/keys.h"
#include "recording/text/label.h"
#include "recording/text/thread_groups.h"
#include "recording/view.h"

#define NO_NAME "(no name)"

static void free_group(void *pointer)
{
	struct dump_group *group = pointer;

	g_ptr_array_unref(group->threads);
	g_array_unref(group->frames);
	g_free(group->phrase);
	g_free(group);
}

/* NULL if no frame of the stack belongs to a language with a lock. */
static const char *lock_name_in(const struct recording *recording, uint32_t stack)
{
	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller) {
		const struct language *language =
			recording_frame(recording, recording_stack(recording, stack)->frame)
				->language;

		if (language && language->lock_name)
			return language->lock_name;
	}
	return NULL;
}

static char *describe_state(const struct recording *recording, const struct thread_lifetime *thread,
			    enum state state)
{
	const char *lock = lock_name_in(recording, thread->stack) ?: "interpreter's lock";

	if (state == STATE_INTERPRETER_LOCK)
		return g_strconcat("waiting for the ", lock, NULL);
	return g_strconcat(state_info(state)->phrase, thread->holds_gil ? ", holding the " : NULL,
			   lock, NULL);
}

static bool stack_has(const struct recording *recording, uint32_t stack,
		      bool (*test)(const struct frame *frame))
{
	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller)
		if (test(recording_frame(recording, recording_stack(recording, stack)->frame)))
			return true;
	return false;
}

static bool is_own(const struct frame *frame)
{
	return frame->is_own;
}

static struct dump_group *new_group(const struct view *view, const struct recording *recording,
				    const struct thread_lifetime *thread, struct classified found)
{
	struct dump_group group = { .threads = g_ptr_array_new(),
				    .frames = g_array_new(false, false, sizeof(uint32_t)),
				    .state = found.state,
				    .is_idle = found.is_idle,
				    .has_own_code = stack_has(recording, thread->stack, is_own),
				    .phrase = describe_state(recording, thread, found.state) };

	view_stack(view, recording, thread->stack, group.frames);
	return g_memdup2(&group, sizeof(group));
}

/* The holder of the interpreter's lock and a thread that is stuck on a lock explain the others. */
static int rank_of(const struct dump_group *group)
{
	int by_state = dump_group_first(group)->holds_gil ? 0
		       : !state_is_wait(group->state)	  ? 1
		       : group->state == STATE_LOCK	  ? 2
							  : (int)group->state + 2;
	bool is_minor = !group->has_own_code && by_state > 2;

	return (group->is_idle * 2 + is_minor) * (STATES + 2) + (group->is_idle ? 0 : by_state);
}

static int compare_groups(const void *one_pointer, const void *other_pointer)
{
	const struct dump_group *one = *(void *const *)one_pointer,
				*other = *(void *const *)other_pointer;

	return rank_of(one) - rank_of(other) ?: (int)other->threads->len - (int)one->threads->len;
}

GPtrArray *dump_groups_new(const struct view *view, const struct recording *recording,
			   bool falls_back)
{
	static const struct view scripts = { .frames = VIEW_SCRIPT };
	const struct timeline *timeline = &recording->timeline;
	g_autoptr(StateClassifier) classifier = state_classifier_new(recording);
	g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *groups = g_ptr_array_new_with_free_func(free_group);
	bool has_processes = false;

	for (guint index = 0; index < timeline->lifetimes->len; index++) {
		struct thread_lifetime *thread = timeline_lifetime(timeline, index);
		struct classified found = state_of_thread(classifier, thread);
		const struct view *used =
			falls_back && !found.is_idle &&
					!stack_has(recording, thread->stack, is_own) &&
					stack_has(recording, thread->stack, frame_is_script)
				? &scripts
				: view;
		g_autofree char *stack = label_stack(used, recording, thread->stack, "\n");
		char *key = g_strdup_printf("%d %d %d %s", found.state, found.is_idle,
					    thread->holds_gil, stack);
		struct dump_group *group = g_hash_table_lookup(by_key, key);

		if (!group) {
			group = new_group(used, recording, thread, found);
			g_ptr_array_add(groups, group);
		}
		g_hash_table_insert(by_key, key, group);
		g_ptr_array_add(group->threads, thread);
		has_processes |= thread->pid != timeline_lifetime(timeline, 0)->pid;
	}
	for (guint index = 0; index < groups->len; index++)
		((struct dump_group *)groups->pdata[index])->names_processes = has_processes;
	/* The sort is stable. */
	g_ptr_array_sort(groups, compare_groups);
	return groups;
}

/* Names that are listed as one. */
struct name_run {
	const char *name; /* the first */
	const char *pattern; /* with "*" for each number */
	guint count;
	bool varies;
};

static char *list_names(const struct dump_group *group, bool merges_numbers, size_t bytes)
{
	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) runs = g_array_new(false, false, sizeof(struct name_run));
	GString *text = g_string_new(NULL);

	for (guint index = 0; index < group->threads->len; index++) {
		const char *shown = thread_lifetime_shown_name(group->threads->pdata[index]);
		const char *name = *shown ? shown : NO_NAME;
		char *key = merges_numbers ? thread_groups_pattern(name) : g_strdup(name);
		struct name_run first = { name, key };
		guint number = key_number_take(numbers, key);

		if (number == runs->len)
			g_array_append_val(runs, first);

		struct name_run *run = &g_array_index(runs, struct name_run, number);

		run->count++;
		run->varies |= !g_str_equal(name, run->name);
	}
	for (guint index = 0; index < runs->len; index++) {
		const struct name_run *run = &g_array_index(runs, struct name_run, index);
		const char *name = run->varies ? run->pattern : run->name;
		const char *more = index + 1 < runs->len ? ", ..." : "";
		size_t before = text->len;

		g_string_append(text, index ? ", " : "");
		/* A first name that will be cut may stand for the others too. */
		if (run->count > 1 && runs->len > 1 && strlen(name) < bytes)
			g_string_append_printf(text, "%u x ", run->count);
		g_string_append(text, name);
		if (index && text->len + strlen(more) > bytes) {
			g_string_append(g_string_truncate(text, before), ", ...");
			break;
		}
	}
	return g_string_free(text, false);
}

char *dump_group_list_names(const struct dump_group *group, size_t bytes)
{
	g_autofree char *whole = list_names(group, false, G_MAXSIZE);

	return strlen(whole) <= bytes ? g_steal_pointer(&whole) : list_names(group, true, bytes);
}

/* " in 2 processes", " in process 185", or nothing if the dump has only one. */
static char *describe_processes(const struct dump_group *group)
{
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);

	for (guint index = 0; index < group->threads->len; index++)
		g_hash_table_add(
			pids,
			GINT_TO_POINTER(
				((struct thread_lifetime *)group->threads->pdata[index])->pid));
	if (g_hash_table_size(pids) > 1)
		return g_strdup_printf(" in %u processes", g_hash_table_size(pids));
	return group->names_processes
		       ? g_strdup_printf(" in process %d", dump_group_first(group)->pid)
		       : g_strdup("");
}

char *dump_group_list_threads(const struct dump_group *group, size_t bytes)
{
	const struct thread_lifetime *first = dump_group_first(group);
	g_autofree char *processes = describe_processes(group);
	g_autofree char *lead = g_strdup_printf("%u threads%s", group->threads->len, processes);
	g_autofree char *names =
		dump_group_list_names(group, bytes - MIN(bytes, strlen(lead) + strlen(" ()")));

	if (group->threads->len > 1)
		return g_strdup_printf("%s (%s)", lead, names);
	if (first->tid == first->pid)
		return g_strdup_printf("%s (main thread%s)", names, processes);
	return g_strdup_printf("%s (thread %d%s)", names, first->tid, processes);
}
