#include "format/text/dump.h"

#include "format/output/dump_groups.h"
#include "format/output/json_text.h"
#include "runtime/languages.h"

#define NAMES_MAX_BYTES 200

static const char *const states[ACTIVITIES] = { "running", "runnable", "waiting for the disk",
						"waiting for the ", "sleeping" };

/* A new table of pid -> the name of its lock. A thread may have no frames to show its language. */
static GHashTable *find_lock_names(const struct recording *recording)
{
	GHashTable *names = g_hash_table_new(NULL, NULL);

	for (guint index = 0; index < recording->timeline.lifetimes->len; index++) {
		const struct thread_lifetime *lifetime =
			timeline_lifetime(&recording->timeline, index);

		for (uint32_t at = lifetime->stack; at != STACK_EMPTY;) {
			const struct stack *stack = recording_stack(recording, at);
			const struct language *language =
				recording_frame(recording, stack->frame)->language;

			if (language && language->lock_name)
				g_hash_table_insert(names, GINT_TO_POINTER(lifetime->pid),
						    (char *)language->lock_name);
			at = stack->caller;
		}
	}
	return names;
}

static void write_stack(const struct view *view, const struct recording *recording, uint32_t stack,
			FILE *file)
{
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GString) label = g_string_new(NULL);

	view_stack(view, recording, stack, frames);
	for (guint at = frames->len; at--;) {
		label_append(view, recording_frame(recording, g_array_index(frames, uint32_t, at)),
			     "", g_string_truncate(label, 0));
		fprintf(file, "    %s\n", label->str);
	}
}

void dump_write_text(const struct view *view, const struct recording *recording, FILE *file)
{
	g_autoptr(GHashTable) lock_names = find_lock_names(recording);

	for (guint index = 0; index < recording->timeline.lifetimes->len; index++) {
		const struct thread_lifetime *lifetime =
			timeline_lifetime(&recording->timeline, index);
		const char *lock = g_hash_table_lookup(lock_names, GINT_TO_POINTER(lifetime->pid))
					   ?: languages_default_lock_name();

		fprintf(file, "%sThread %d \"%s\" of process %d: %s%s%s%s\n", index ? "\n" : "",
			lifetime->tid, lifetime->name, lifetime->pid, states[lifetime->activity],
			lifetime->activity == ACTIVITY_GIL ? lock : "",
			lifetime->holds_gil ? ", holds the " : "", lifetime->holds_gil ? lock : "");
		write_stack(view, recording, lifetime->stack, file);
	}
}

void dump_write_groups(const struct view *view, const struct recording *recording, FILE *file)
{
	g_autoptr(GPtrArray) groups = dump_groups_new(view, recording, false);

	for (guint index = 0; index < groups->len; index++) {
		const struct dump_group *group = groups->pdata[index];
		g_autofree char *threads = dump_group_list_threads(group, NAMES_MAX_BYTES);

		fprintf(file, "%s%c%s%s: %s\n", index ? "\n" : "", g_ascii_toupper(*group->phrase),
			group->phrase + 1, group->is_idle ? " (idle)" : "", threads);
		write_stack(view, recording, dump_group_first(group)->stack, file);
	}
}

static struct json_object *frames_of(const struct view *view, const struct recording *recording,
				     uint32_t stack)
{
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
	struct json_object *list = json_object_new_array();

	view_stack(view, recording, stack, frames);
	for (guint at = frames->len; at--;) {
		const struct frame *frame =
			recording_frame(recording, g_array_index(frames, uint32_t, at));
		struct json_object *entry = json_object_new_object();

		json_add_text(entry, "kind", frame_kind_name(frame));
		json_add_text(entry, "function", view_frame_name(view, frame));
		json_add_text(entry, "file", frame->file ?: frame->module);
		json_object_object_add(entry, "line",
				       frame->line ? json_object_new_int64(frame->line) : NULL);
		json_object_array_add(list, entry);
	}
	return list;
}

void dump_write_json(const struct view *view, const struct recording *recording, FILE *file)
{
	g_autoptr(StateClassifier) classifier = state_classifier_new(recording);

	fputc('[', file);
	for (guint index = 0; index < recording->timeline.lifetimes->len; index++) {
		const struct thread_lifetime *lifetime =
			timeline_lifetime(&recording->timeline, index);
		struct classified found = state_of_thread(classifier, lifetime);
		struct json_object *thread = json_object_new_object();

		json_object_object_add(thread, "pid", json_object_new_int(lifetime->pid));
		json_object_object_add(thread, "tid", json_object_new_int(lifetime->tid));
		json_add_text(thread, "name", lifetime->name);
		json_add_text(thread, "state", activity_name(lifetime->activity));
		json_object_object_add(thread, "holds_gil",
				       json_object_new_boolean(lifetime->holds_gil));
		json_object_object_add(thread, "frames",
				       frames_of(view, recording, lifetime->stack));
		json_add_text(thread, "script_name", lifetime->script_name);
		json_add_text(thread, "waits_for",
			      state_is_wait(found.state) ? state_info(found.state)->name : NULL);
		json_object_object_add(thread, "idle", json_object_new_boolean(found.is_idle));

		g_autofree char *text = json_text_of(thread);

		fprintf(file, "%s\n%s", index ? "," : "", text);
	}
	fputs("\n]\n", file);
}
