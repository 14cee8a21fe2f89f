#include "report/dump.h"

#include "report/json_text.h"

static const char *const states[ACTIVITIES] = { "running", "runnable", "waiting for the disk",
						"waiting for the GIL", "sleeping" };

void dump_write_text(const struct view *view, const struct recording *recording, FILE *file)
{
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GString) label = g_string_new(NULL);

	for (guint index = 0; index < recording->timeline.lives->len; index++) {
		const struct life *life = timeline_life(&recording->timeline, index);

		fprintf(file, "%sThread %d \"%s\" of process %d: %s%s\n", index ? "\n" : "",
			life->tid, life->name, life->pid, states[life->activity],
			life->holds_gil ? ", holds the GIL" : "");
		view_stack(view, recording, life->stack, frames);
		for (guint at = frames->len; at--;) {
			label_append(
				view,
				recording_frame(recording, g_array_index(frames, uint32_t, at)), "",
				g_string_truncate(label, 0));
			fprintf(file, "    %s\n", label->str);
		}
	}
}

static void add_text(struct json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, text ? json_object_new_string(text) : NULL);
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

		add_text(entry, "kind", frame_kind_name(frame->kind));
		add_text(entry, "function", frame->name);
		add_text(entry, "file", frame->file ?: frame->module);
		json_object_object_add(entry, "line",
				       frame->line ? json_object_new_int64(frame->line) : NULL);
		json_object_array_add(list, entry);
	}
	return list;
}

void dump_write_json(const struct view *view, const struct recording *recording, FILE *file)
{
	fputc('[', file);
	for (guint index = 0; index < recording->timeline.lives->len; index++) {
		const struct life *life = timeline_life(&recording->timeline, index);
		struct json_object *thread = json_object_new_object();

		json_object_object_add(thread, "pid", json_object_new_int(life->pid));
		json_object_object_add(thread, "tid", json_object_new_int(life->tid));
		add_text(thread, "name", life->name);
		add_text(thread, "state", activity_name(life->activity));
		json_object_object_add(thread, "holds_gil",
				       json_object_new_boolean(life->holds_gil));
		json_object_object_add(thread, "frames", frames_of(view, recording, life->stack));

		g_autofree char *text = json_text_of(thread);

		fprintf(file, "%s\n%s", index ? "," : "", text);
	}
	fputs("\n]\n", file);
}
