/* Interns the languages, mappings, processes, tags and tasks that other objects refer to. */
#include <stdlib.h>

#include "recording/recording.h"

G_STATIC_ASSERT(sizeof(struct file_mapping) == 40 && sizeof(struct task_info) == 24);

/* Bounds the cost of hashing a string again for every frame or thread that shares it. */
#define TEXT_MAX_BYTES 16384

static const char *add_text(struct recording *recording, const char *text)
{
	const char *interned = recording_transient_string(recording, text);

	if (!interned || strnlen(interned, TEXT_MAX_BYTES + 1) <= TEXT_MAX_BYTES)
		return interned;

	g_autofree char *start =
		g_strndup(interned, g_utf8_prev_char(interned + TEXT_MAX_BYTES + 1) - interned);

	return recording_transient_string(recording, start);
}

const struct language *recording_add_language(struct recording *recording,
					      const struct language *language)
{
	if (!language)
		return NULL;

	const struct language *known = recording_find_language(recording, language->name);

	if (known)
		return known;

	struct language copy = { .name = recording_string(recording, language->name),
				 .title = recording_string(recording, language->title),
				 .color = recording_string(recording, language->color),
				 .lock_name = recording_string(recording, language->lock_name) };

	g_ptr_array_add(recording->languages, g_memdup2(&copy, sizeof(copy)));
	return recording->languages->pdata[recording->languages->len - 1];
}

const struct language *recording_find_language(const struct recording *recording, const char *name)
{
	for (guint index = 0; index < recording->languages->len; index++) {
		const struct language *language = recording->languages->pdata[index];

		if (g_str_equal(language->name, name))
			return language;
	}
	return NULL;
}

const struct file_mapping *recording_add_mapping(struct recording *recording,
						 const struct file_mapping *mapping)
{
	if (!mapping)
		return NULL;

	struct file_mapping key = *mapping;

	key.path = add_text(recording, mapping->path ?: "");
	key.build_id = add_text(recording, mapping->build_id);
	return intern_table_add(&recording->mappings, &key, sizeof(key), sizeof(key));
}

/* Returns whether the field changed. The usual case costs one comparison and no hashing. */
static bool update_text(struct recording *recording, const char **field, const char *text)
{
	const char *old = *field;

	if (text && g_strcmp0(old, text) != 0)
		*field = add_text(recording, text);
	return *field != old;
}

const struct process_info *recording_add_process(struct recording *recording,
						 const struct process_info *process)
{
	if (!process)
		return NULL;

	uint32_t end = intern_table_end(&recording->processes);
	struct process_info key = { .pid = process->pid, .start_ns = process->start_ns };
	struct process_info *known = intern_table_add(&recording->processes, &key, sizeof(key),
						      offsetof(struct process_info, name));
	uint32_t id = intern_id(known);
	bool changed = update_text(recording, &known->name, process->name);

	changed |= update_text(recording, &known->container_id, process->container_id);
	changed |= update_text(recording, &known->service, process->service);
	if (changed && id < end)
		g_array_append_val(recording->revised_processes, id);
	return known;
}

static int compare_tags(const void *one_pointer, const void *other_pointer)
{
	const struct tag *one = one_pointer, *other = other_pointer;

	return strcmp(one->name, other->name) ?: strcmp(one->value, other->value);
}

uint32_t recording_add_tags(struct recording *recording, const struct tag *tags, size_t count)
{
	if (!count)
		return 0;
	count = MIN(count, TAGS_MAX);

	size_t size = sizeof(struct tag_set) + count * sizeof(struct tag);
	g_autofree struct tag_set *set = g_malloc(size);

	set->count = count;
	for (size_t index = 0; index < count; index++)
		set->tags[index] = (struct tag){ add_text(recording, tags[index].name),
						 add_text(recording, tags[index].value) };
	qsort(set->tags, count, sizeof(struct tag), compare_tags);
	return intern_id(intern_table_add(&recording->tag_sets, set, size, size));
}

uint32_t recording_add_task(struct recording *recording, const struct task_info *task)
{
	if (!task)
		return 0;

	struct task_info key = { .name = add_text(recording, task->name),
				 .kind = add_text(recording, task->kind),
				 .id = task->id };

	return intern_id(intern_table_add(&recording->tasks, &key, sizeof(key), sizeof(key)));
}
