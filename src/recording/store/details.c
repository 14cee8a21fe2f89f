/* Writes and reads the tables of languages, mappings, processes, tags and tasks. */
#include "recording/store/store_private.h"

#define LANGUAGES_MAX 64
#define LANGUAGE_TEXT_MAX_BYTES 64

static void write_process(struct store *store, uint32_t id)
{
	const struct process_info *process = intern_table_get(&store->recording->processes, id);

	STORE_INSERT(store, "processes", number(id), number(process->pid),
		     number(process->start_ns), text(process->name), text(process->container_id),
		     text(process->service));
}

static void write_thread(struct store *store, uint32_t id)
{
	const struct thread *thread = recording_thread(store->recording, id);

	STORE_INSERT(store, "thread_details", number(id), number(intern_id(thread->process)),
		     text(thread->script_name));
}

static void write_interned(struct store *store)
{
	const struct recording *recording = store->recording;

	for (; store->languages < recording->languages->len; store->languages++) {
		const struct language *language = recording->languages->pdata[store->languages];

		STORE_INSERT(store, "languages", text(language->name), text(language->title),
			     text(language->color), text(language->lock_name));
	}
	for (; store->mappings < intern_table_end(&recording->mappings); store->mappings++) {
		const struct file_mapping *mapping =
			intern_table_get(&recording->mappings, store->mappings);

		STORE_INSERT(store, "mappings", number(store->mappings), text(mapping->path),
			     text(mapping->build_id), number(mapping->start), number(mapping->end),
			     number(mapping->offset));
	}
	for (; store->processes < intern_table_end(&recording->processes); store->processes++)
		write_process(store, store->processes);
	while (store->process_revisions < recording->revised_processes->len)
		write_process(store, g_array_index(recording->revised_processes, uint32_t,
						   store->process_revisions++));
	for (; store->tasks < intern_table_end(&recording->tasks); store->tasks++) {
		const struct task_info *task = recording_task(recording, store->tasks);

		STORE_INSERT(store, "tasks", number(store->tasks), text(task->name),
			     text(task->kind), number(task->id));
	}
	for (; store->tag_sets < intern_table_end(&recording->tag_sets); store->tag_sets++) {
		const struct tag_set *set = recording_tags(recording, store->tag_sets);

		for (const struct tag *tag = set->tags; tag < set->tags + set->count; tag++)
			STORE_INSERT(store, "tags", number(store->tag_sets), text(tag->name),
				     text(tag->value));
	}
}

void store_write_details(struct store *store)
{
	const struct recording *recording = store->recording;

	write_interned(store);
	for (guint id = store->threads; id < recording->threads->len; id++)
		write_thread(store, id);
	while (store->thread_revisions < recording->revised_threads->len)
		write_thread(store, g_array_index(recording->revised_threads, uint32_t,
						  store->thread_revisions++));
	for (guint index = store->samples, row = store->sample_rows;
	     index < recording->samples->len; row++) {
		struct sample sample = store_sample_row(recording, &index);

		if (sample.tags || sample.task)
			STORE_INSERT(store, "sample_details", number(row), number(sample.tags),
				     number(sample.task));
	}
}

static bool matches(const char *pattern, const char *string)
{
	return string &&
	       g_regex_match_simple(pattern, string, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

/* The name and the colour go into JSON, HTML and SVG as they are. */
static bool read_language(struct reader *reader, sqlite3_stmt *row)
{
	/* The other kinds of frames, and the other layers of a flame graph. */
	static const char *const reserved[] = {
		"native", "kernel",	 "marker",  "script", "gc",
		"gil",	  "interpreter", "threads", "waker",  NULL
	};
	struct language language = { .name = text_at(row, 0),
				     .title = text_at(row, 1),
				     .color = text_at(row, 2),
				     .lock_name = text_at(row, 3) };

	if (!matches("^[a-z][a-z0-9_]{0,31}$", language.name) ||
	    g_strv_contains(reserved, language.name) ||
	    !matches("^#[0-9a-fA-F]{6}$", language.color) || !language.title)
		return false;

	const struct language *copy = recording_add_language(reader->recording, &language);

	return reader->recording->languages->len <= LANGUAGES_MAX &&
	       strlen(copy->title) <= LANGUAGE_TEXT_MAX_BYTES &&
	       strlen(copy->lock_name ?: "") <= LANGUAGE_TEXT_MAX_BYTES;
}

/* Here and below, a row's id must be the one that interning assigns, which rejects duplicates. */
static bool read_mapping(struct reader *reader, sqlite3_stmt *row)
{
	struct file_mapping mapping = { .path = text_at(row, 1),
					.build_id = text_at(row, 2),
					.start = number_at(row, 3),
					.end = number_at(row, 4),
					.offset = number_at(row, 5) };

	return mapping.path &&
	       intern_id(recording_add_mapping(reader->recording, &mapping)) == number_at(row, 0);
}

static bool read_process(struct reader *reader, sqlite3_stmt *row)
{
	struct process_info process = { .pid = sqlite3_column_int(row, 1),
					.start_ns = number_at(row, 2),
					.name = text_at(row, 3),
					.container_id = text_at(row, 4),
					.service = text_at(row, 5) };

	return intern_id(recording_add_process(reader->recording, &process)) == number_at(row, 0);
}

static bool read_task(struct reader *reader, sqlite3_stmt *row)
{
	struct task_info task = { .name = text_at(row, 1),
				  .kind = text_at(row, 2),
				  .id = number_at(row, 3) };

	return recording_add_task(reader->recording, &task) == number_at(row, 0);
}

/* Adds the set whose rows have been read. Returns false if it equals an earlier one. */
static bool end_tag_set(struct reader *reader)
{
	uint32_t id = intern_table_end(&reader->recording->tag_sets);
	size_t count = reader->tag_count;

	reader->tag_count = 0;
	return !count || recording_add_tags(reader->recording, reader->tags, count) == id;
}

/* The rows of a set are adjacent. */
static bool read_tag(struct reader *reader, sqlite3_stmt *row)
{
	struct recording *recording = reader->recording;

	if (number_at(row, 0) != intern_table_end(&recording->tag_sets) && !end_tag_set(reader))
		return false;
	if (number_at(row, 0) != intern_table_end(&recording->tag_sets) ||
	    reader->tag_count == TAGS_MAX || !text_at(row, 1) || !text_at(row, 2))
		return false;
	reader->tags[reader->tag_count++] =
		(struct tag){ recording_transient_string(recording, text_at(row, 1)),
			      recording_transient_string(recording, text_at(row, 2)) };
	return true;
}

bool store_read_details(struct reader *reader, GError **error)
{
	return store_read_rows(reader, "languages", "name, title, color, lock_name", read_language,
			       error) &&
	       store_read_rows(reader, "mappings",
			       "id, path, build_id, start_address, end_address, file_offset",
			       read_mapping, error) &&
	       store_read_rows(reader, "processes",
			       "id, pid, start_ns, name, container_id, service", read_process,
			       error) &&
	       store_read_rows(reader, "tasks", "id, name, kind, runtime_id", read_task, error) &&
	       store_read_rows(reader, "tags", "tag_set, name, value", read_tag, error) &&
	       (end_tag_set(reader) || store_damaged(error, "its table of tags makes no sense"));
}

static bool read_thread_details(struct reader *reader, sqlite3_stmt *row)
{
	struct recording *recording = reader->recording;
	uint64_t id = number_at(row, 0), process = number_at(row, 1);

	if (id >= recording->threads->len || process >= intern_table_end(&recording->processes))
		return false;

	/* Threads that were read from a file are not interned, so they can be modified. */
	struct thread *thread = recording->threads->pdata[id];

	thread->process = intern_table_get(&recording->processes, process);
	thread->script_name = recording_transient_string(recording, text_at(row, 2));
	return true;
}

static bool read_sample_details(struct reader *reader, sqlite3_stmt *row)
{
	struct recording *recording = reader->recording;
	uint64_t index = number_at(row, 0), tags = number_at(row, 1), task = number_at(row, 2);

	if (index >= recording->samples->len || tags >= intern_table_end(&recording->tag_sets) ||
	    task >= intern_table_end(&recording->tasks))
		return false;
	g_array_index(recording->samples, struct sample, index).tags = tags;
	g_array_index(recording->samples, struct sample, index).task = task;
	return true;
}

bool store_link_details(struct reader *reader, GError **error)
{
	return store_read_rows(reader, "thread_details", "thread, process, script_name",
			       read_thread_details, error) &&
	       store_read_rows(reader, "sample_details", "sample, tag_set, task",
			       read_sample_details, error);
}
