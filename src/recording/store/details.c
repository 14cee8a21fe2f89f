/* Writes and reads the tables of languages, mappings, processes, tags and tasks. */
#include "recording/store/store_private.h"

#define LANGUAGES_MAX 64
#define LANGUAGE_TEXT_MAX_BYTES 64

static void bind_language(const struct store *store, sqlite3_stmt *statement, int column,
			  guint index)
{
	const struct language *language = store->recording->languages->pdata[index];

	bind_text(statement, column++, language->name);
	bind_text(statement, column++, language->title);
	bind_text(statement, column++, language->color);
	bind_text(statement, column, language->lock_name);
}

static void bind_mapping(const struct store *store, sqlite3_stmt *statement, int column, guint id)
{
	const struct file_mapping *mapping = intern_table_get(&store->recording->mappings, id);

	bind_number(statement, column++, id);
	bind_text(statement, column++, mapping->path);
	bind_text(statement, column++, mapping->build_id);
	bind_number(statement, column++, mapping->start);
	bind_number(statement, column++, mapping->end);
	bind_number(statement, column, mapping->offset);
}

static void bind_process(const struct store *store, sqlite3_stmt *statement, int column, guint id)
{
	const struct process_info *process = intern_table_get(&store->recording->processes, id);

	bind_number(statement, column++, id);
	bind_number(statement, column++, process->pid);
	bind_number(statement, column++, process->start_ns);
	bind_text(statement, column++, process->name);
	bind_text(statement, column++, process->container_id);
	bind_text(statement, column, process->service);
}

static void bind_revised_process(const struct store *store, sqlite3_stmt *statement, int column,
				 guint index)
{
	bind_process(store, statement, column,
		     g_array_index(store->recording->revised_processes, uint32_t, index));
}

static void bind_task(const struct store *store, sqlite3_stmt *statement, int column, guint id)
{
	const struct task_info *task = recording_task(store->recording, id);

	bind_number(statement, column++, id);
	bind_text(statement, column++, task->name);
	bind_text(statement, column++, task->kind);
	bind_number(statement, column, task->id);
}

static void bind_tag(const struct store *store, sqlite3_stmt *statement, int column, guint index)
{
	const struct tag *tag = &recording_tags(store->recording, store->tag_sets)->tags[index];

	bind_number(statement, column++, store->tag_sets);
	bind_text(statement, column++, tag->name);
	bind_text(statement, column, tag->value);
}

static void bind_thread_details(const struct store *store, sqlite3_stmt *statement, int column,
				guint id)
{
	const struct thread *thread = recording_thread(store->recording, id);

	bind_number(statement, column++, id);
	bind_number(statement, column++, intern_id(thread->process));
	bind_text(statement, column, thread->script_name);
}

static void bind_sample_details(const struct store *store, sqlite3_stmt *statement, int column,
				guint index)
{
	uint32_t number = g_array_index(store->chosen, uint32_t, index);
	const struct sample *sample = recording_sample(store->recording, number);

	bind_number(statement, column++, number);
	bind_number(statement, column++, sample->tags);
	bind_number(statement, column, sample->task);
}

static void write_sample_details(struct store *store)
{
	const struct recording *recording = store->recording;

	g_array_set_size(store->chosen, 0);
	for (uint32_t index = store->samples; index < recording->samples->len; index++)
		if (recording_sample(recording, index)->tags ||
		    recording_sample(recording, index)->task)
			g_array_append_val(store->chosen, index);
	store_insert(store, "_sample_details", 3, bind_sample_details, &(guint){ 0 },
		     store->chosen->len);
}

void store_write_details(struct store *store)
{
	const struct recording *recording = store->recording;

	store_insert(store, "_languages", 4, bind_language, &store->languages,
		     recording->languages->len);
	store_insert(store, "_mappings", 6, bind_mapping, &store->mappings,
		     intern_table_end(&recording->mappings));
	store_insert(store, "_processes", 6, bind_process, &store->processes,
		     intern_table_end(&recording->processes));
	store_insert(store, "_processes", 6, bind_revised_process, &store->process_revisions,
		     recording->revised_processes->len);
	store_insert(store, "_tasks", 4, bind_task, &store->tasks,
		     intern_table_end(&recording->tasks));
	for (; store->tag_sets < intern_table_end(&recording->tag_sets); store->tag_sets++)
		store_insert(store, "_tags", 3, bind_tag, &(guint){ 0 },
			     recording_tags(recording, store->tag_sets)->count);
	store_insert(store, "_thread_details", 3, bind_thread_details, &(guint){ store->threads },
		     recording->threads->len);
	write_sample_details(store);
}

static bool matches(const char *pattern, const char *text)
{
	return text && g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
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
