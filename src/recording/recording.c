#include "recording/recording.h"

#include <stdlib.h>
#include <zlib.h>

#include "recording/escape.h"
#include "recording/frame/origin.h"
#include "recording/intern/keys.h"
#include "recording/intern/string_pool.h"
#include "recording/pair.h"

#define MERGE_SAMPLES_MIN 4096
#define FILE_TITLES_MAX 4096

/* Strings are interned and the structs have no padding, so they can be compared as bytes. */
G_STATIC_ASSERT(offsetof(struct frame, plain_name) == 80 && sizeof(struct thread) == 32);

DEFINE_KEY(frame, offsetof(struct frame, plain_name))
DEFINE_KEY(thread, sizeof(struct thread))

struct recording *recording_new(void)
{
	struct recording *recording = g_new0(struct recording, 1);

	recording->frames = g_ptr_array_new_with_free_func(g_free);
	recording->stacks = g_array_new(false, true, sizeof(struct stack));
	recording->threads = g_ptr_array_new_with_free_func(g_free);
	recording->samples = g_array_new(false, false, sizeof(struct sample));
	recording->sources = g_array_new(false, false, sizeof(struct source));
	recording->file_titles = g_hash_table_new(NULL, NULL);
	recording->revised = g_array_new(false, false, sizeof(uint32_t));
	recording->losses = g_array_new(false, false, sizeof(struct loss));
	recording->runtimes = g_ptr_array_new();
	recording->languages = g_ptr_array_new_with_free_func(g_free);
	intern_table_init(&recording->mappings);
	intern_table_init(&recording->processes);
	intern_table_init(&recording->tag_sets);
	intern_table_init(&recording->tasks);
	recording->revised_processes = g_array_new(false, false, sizeof(uint32_t));
	recording->revised_threads = g_array_new(false, false, sizeof(uint32_t));
	recording->strings = string_pool_new();
	recording->frame_ids = g_hash_table_new(frame_hash, frame_equal);
	recording->stack_ids = pair_table_new();
	recording->thread_ids = g_hash_table_new(thread_hash, thread_equal);
	recording->weights = g_array_new(false, false, sizeof(struct weight_range));
	recording->notes = g_ptr_array_new();
	timeline_init(&recording->timeline);
	trace_init(&recording->trace);
	recording_set_unit(recording, UNIT_SAMPLES);
	g_array_set_size(recording->stacks, STACK_EMPTY + 1);
	return recording;
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	g_hash_table_unref(recording->frame_ids);
	g_hash_table_unref(recording->stack_ids);
	g_hash_table_unref(recording->thread_ids);
	g_ptr_array_unref(recording->frames);
	g_array_unref(recording->stacks);
	g_ptr_array_unref(recording->threads);
	g_array_unref(recording->samples);
	for (guint index = 0; index < recording->sources->len; index++)
		g_free(g_array_index(recording->sources, struct source, index).text);
	g_array_unref(recording->sources);
	g_hash_table_unref(recording->file_titles);
	g_array_unref(recording->revised);
	g_array_unref(recording->weights);
	timeline_clear(&recording->timeline);
	trace_clear(&recording->trace);
	g_ptr_array_unref(recording->notes);
	g_array_unref(recording->losses);
	g_ptr_array_unref(recording->runtimes);
	g_ptr_array_unref(recording->languages);
	intern_table_clear(&recording->mappings);
	intern_table_clear(&recording->processes);
	intern_table_clear(&recording->tag_sets);
	intern_table_clear(&recording->tasks);
	g_array_unref(recording->revised_processes);
	g_array_unref(recording->revised_threads);
	g_strfreev(recording->own_paths);
	g_hash_table_unref(recording->strings);
	g_free(recording);
}

static const char *add_string(struct recording *recording, const char *string, bool pins)
{
	if (!string)
		return NULL;
	if (escape_is_plain(string))
		return string_pool_add(recording->strings, string, pins);

	g_autoptr(GString) escaped = g_string_new(NULL);

	escape_append(escaped, string, "");
	return string_pool_add(recording->strings, escaped->str, pins);
}

const char *recording_string(struct recording *recording, const char *string)
{
	return add_string(recording, string, true);
}

const char *recording_transient_string(struct recording *recording, const char *string)
{
	return add_string(recording, string, false);
}

static uint32_t intern(GPtrArray *items, GHashTable *ids, const void *item, size_t size)
{
	void *id;

	if (!g_hash_table_lookup_extended(ids, item, NULL, &id)) {
		void *copy = g_memdup2(item, size);

		id = GUINT_TO_POINTER(items->len);
		g_ptr_array_add(items, copy);
		g_hash_table_insert(ids, copy, id);
	}
	return GPOINTER_TO_UINT(id);
}

static struct frame frame_key(struct recording *recording, const struct frame *frame)
{
	struct frame key = *frame;
	const struct language *language = frame_is_script(frame) && frame->language
						  ? language_by_name(frame->language->name)
						  : NULL;
	g_autofree char *corrected =
		language && language->correct_frame ? language->correct_frame(&key) : NULL;

	key.name = recording_transient_string(recording, corrected ?: frame->name);
	key.file = recording_transient_string(recording, frame->file);
	key.path = recording_transient_string(recording, frame->path);
	key.module = recording_transient_string(recording, frame->module);
	key.builtin_name = recording_transient_string(recording, frame->builtin_name);
	key.mapping = recording_add_mapping(recording, frame->mapping);

	key.language =
		frame_is_script(&key) ? recording_add_language(recording, key.language) : NULL;
	return key;
}

static void classify(const struct recording *recording, struct frame *frame)
{
	struct origin_context context = {
		.strings = recording->strings,
		.own_paths = (const char *const *)recording->own_paths,
		.hidden = recording->metadata.view.hide_pattern,
		.keeps_hidden = recording->metadata.view.hide,
		.command_line = recording->metadata.target ?: "",
		.has_scripts = recording->languages->len,
		.is_imported = recording_is(recording, RECORDING_IMPORTED),
	};

	origin_classify(&context, frame);
	frame->file_title = g_hash_table_lookup(recording->file_titles, frame->path);
}

uint32_t recording_add_frame(struct recording *recording, const struct frame *frame)
{
	struct frame key = frame_key(recording, frame);
	guint count = recording->frames->len;
	uint32_t id = intern(recording->frames, recording->frame_ids, &key, sizeof(key));

	if (id == count)
		classify(recording, recording->frames->pdata[id]);
	return id;
}

uint32_t recording_add_provisional_frame(struct recording *recording, const struct frame *frame)
{
	struct frame key = frame_key(recording, frame);

	classify(recording, &key);
	g_ptr_array_add(recording->frames, g_memdup2(&key, sizeof(key)));
	return recording->frames->len - 1;
}

void recording_revise_frame(struct recording *recording, uint32_t id, const struct frame *frame)
{
	struct frame *stored = recording->frames->pdata[id];
	void *shared;

	if (g_hash_table_lookup_extended(recording->frame_ids, stored, &shared, NULL) &&
	    shared == stored)
		g_hash_table_remove(recording->frame_ids, stored);
	*stored = frame_key(recording, frame);
	classify(recording, stored);
	g_array_append_val(recording->revised, id);
}

void recording_set_view(struct recording *recording, const struct view *view)
{
	struct view copy = *view;

	copy.own = recording_string(recording, view->own);
	copy.hide = recording_string(recording, view->hide);
	g_clear_pointer(&recording->own_paths, g_strfreev);
	if (copy.own && (strlen(copy.own) > OWN_PATHS_MAX_BYTES ||
			 !g_shell_parse_argv(copy.own, NULL, &recording->own_paths, NULL)))
		copy.own = NULL;
	recording->metadata.view = copy;
	for (uint32_t id = 0; id < recording->frames->len; id++)
		classify(recording, recording->frames->pdata[id]);
}

void recording_append_stack(struct recording *recording, uint32_t caller, uint32_t frame)
{
	struct stack stack = { caller, frame };

	g_array_append_val(recording->stacks, stack);
}

uint32_t recording_add_stack(struct recording *recording, uint32_t caller, uint32_t frame)
{
	void *key = pair_key(caller, frame);
	uint32_t id = STACK_EMPTY;

	/* A stack is added after its caller, so the newest has no callees to look up. */
	if (caller + 1 < recording->stacks->len)
		id = GPOINTER_TO_UINT(g_hash_table_lookup(recording->stack_ids, key));
	if (id == STACK_EMPTY) {
		id = recording->stacks->len;
		recording_append_stack(recording, caller, frame);
		g_hash_table_insert(recording->stack_ids, key, GUINT_TO_POINTER(id));
	}
	return id;
}

static struct thread thread_key(struct recording *recording, const struct thread *thread)
{
	return (struct thread){
		.name = recording_transient_string(recording, thread->name),
		.pid = thread->pid,
		.tid = thread->tid,
		.process = recording_add_process(recording, thread->process),
		.script_name = recording_transient_string(recording, thread->script_name),
	};
}

uint32_t recording_add_thread(struct recording *recording, const struct thread *thread)
{
	struct thread key = thread_key(recording, thread);

	return intern(recording->threads, recording->thread_ids, &key, sizeof(key));
}

void recording_name_thread(struct recording *recording, uint32_t id, const char *script_name)
{
	struct thread *thread = recording->threads->pdata[id];

	g_hash_table_remove(recording->thread_ids, thread);
	thread->script_name = recording_transient_string(recording, script_name);
	if (!g_hash_table_contains(recording->thread_ids, thread))
		g_hash_table_insert(recording->thread_ids, thread, GUINT_TO_POINTER(id));
	g_array_append_val(recording->revised_threads, id);
}

void recording_append_thread(struct recording *recording, const struct thread *thread)
{
	struct thread copy = thread_key(recording, thread);

	g_ptr_array_add(recording->threads, g_memdup2(&copy, sizeof(copy)));
}

static int compare_samples(const void *one_pointer, const void *other_pointer)
{
	const struct sample *one = one_pointer, *other = other_pointer;

	if (one->time_ns != other->time_ns)
		return one->time_ns < other->time_ns ? -1 : 1;
	if (one->thread != other->thread)
		return one->thread < other->thread ? -1 : 1;
	if (one->stack != other->stack)
		return one->stack < other->stack ? -1 : 1;
	if (one->tags != other->tags)
		return one->tags < other->tags ? -1 : 1;
	if (one->task != other->task)
		return one->task < other->task ? -1 : 1;
	return one->scheduling - other->scheduling;
}

static void merge_samples(struct recording *recording)
{
	guint count = recording->samples->len - recording->sealed, kept = 0;

	if (!count)
		return;

	struct sample *samples =
		&g_array_index(recording->samples, struct sample, recording->sealed);

	qsort(samples, count, sizeof(*samples), compare_samples);
	for (guint index = 0; index < count; index++) {
		if (kept && !compare_samples(&samples[kept - 1], &samples[index]))
			samples[kept - 1].count += samples[index].count;
		else
			samples[kept++] = samples[index];
	}
	g_array_set_size(recording->samples, recording->sealed + kept);
	recording->merged = kept;
}

void recording_add_sample(struct recording *recording, const struct sample *sample)
{
	recording->reported += sample->count;
	g_array_append_vals(recording->samples, sample, 1);
	if (recording->samples->len - recording->sealed > 2 * recording->merged + MERGE_SAMPLES_MIN)
		merge_samples(recording);
}

void recording_seal_samples(struct recording *recording)
{
	merge_samples(recording);
	recording->sealed = recording->samples->len;
	recording->merged = 0;
}

void recording_drop_samples_before(struct recording *recording, uint64_t time_ns)
{
	guint kept = 0;

	for (guint index = 0; index < recording->samples->len; index++) {
		const struct sample *sample = recording_sample(recording, index);

		if (sample->time_ns >= time_ns) {
			g_array_index(recording->samples, struct sample, kept++) = *sample;
		} else {
			recording->reported -= sample->count;
			recording->metadata.filtered_out += sample->count;
		}
	}
	g_array_set_size(recording->samples, kept);
	recording->sealed = kept;
}

static int64_t shifted(int64_t time_ns, int64_t offset_ns)
{
	return (int64_t)MIN((uint64_t)MAX((int64_t)((uint64_t)time_ns + offset_ns), 0),
			    RECORDING_COUNT_MAX);
}

void recording_shift(struct recording *recording, int64_t offset_ns)
{
	const struct trace *trace = &recording->trace;
	uint64_t slice_ns = recording->metadata.slice_ns;

	for (guint index = 0; index < recording->samples->len; index++) {
		uint64_t *time_ns =
			&g_array_index(recording->samples, struct sample, index).time_ns;

		*time_ns = slice_ns ? (shifted((int64_t)*time_ns, offset_ns) + slice_ns / 2) /
					      slice_ns * slice_ns
				    : 0;
	}
	for (guint index = 0; index < trace->tables[TABLE_MEMORY]->len; index++) {
		struct memory_row *row = TRACE_ROW(trace, TABLE_MEMORY, memory_row, index);

		row->time_ns = shifted(row->time_ns, offset_ns);
	}
	for (guint index = 0; index < trace->tables[TABLE_HEAP]->len; index++) {
		struct heap_row *row = TRACE_ROW(trace, TABLE_HEAP, heap_row, index);

		row->last_rise_ns = shifted(row->last_rise_ns, offset_ns);
	}
	recording->metadata.peak_ns = shifted((int64_t)recording->metadata.peak_ns, offset_ns);
}

void recording_empty(struct recording *recording)
{
	g_hash_table_remove_all(recording->thread_ids);
	g_ptr_array_set_size(recording->threads, 0);
	g_array_set_size(recording->samples, 0);
	g_array_set_size(recording->losses, 0);
	g_array_set_size(recording->revised, 0);
	g_array_set_size(recording->revised_processes, 0);
	g_array_set_size(recording->revised_threads, 0);
	for (enum trace_table table = 0; table < TRACE_TABLES; table++)
		g_array_set_size(recording->trace.tables[table], 0);
	recording->reported = recording->sealed = recording->merged = 0;
	recording->metadata.filtered_out = recording->metadata.spent_in_kernel_ns = 0;
}

void recording_append_sample(struct recording *recording, const struct sample *sample)
{
	recording->reported += sample->count;
	g_array_append_vals(recording->samples, sample, 1);
	recording->sealed = recording->samples->len;
}

void recording_add_loss(struct recording *recording, const struct loss *loss)
{
	if (!loss->count)
		return;
	for (guint index = 0; index < recording->losses->len; index++) {
		struct loss *known = &g_array_index(recording->losses, struct loss, index);

		if (g_str_equal(known->code, loss->code)) {
			known->count += loss->count;
			return;
		}
	}

	struct loss copy = { recording_string(recording, loss->code),
			     recording_string(recording, loss->reason),
			     recording_string(recording, loss->remedy), loss->effect, loss->count };

	g_array_append_val(recording->losses, copy);
}

static void add_once(struct recording *recording, GPtrArray *strings, const char *string)
{
	char *interned = (char *)recording_string(recording, string);

	if (!g_ptr_array_find(strings, interned, NULL))
		g_ptr_array_add(strings, interned);
}

void recording_add_runtime(struct recording *recording, const char *name)
{
	add_once(recording, recording->runtimes, name);
}

void recording_update_taken(struct recording *recording)
{
	recording->metadata.taken = recording->reported + recording->metadata.filtered_out +
				    recording_loss_total(recording, LOSS_DROPPED);
}

void recording_add_note(struct recording *recording, const char *note)
{
	/* A note may start with a name from the target, which must not pass for an alert. */
	g_autofree char *plain =
		g_str_has_prefix(note, NOTE_ALERT_MARK) ? g_strconcat("w", note + 1, NULL) : NULL;

	recording_add_note_as_is(recording, plain ?: note);
}

void recording_add_note_as_is(struct recording *recording, const char *note)
{
	add_once(recording, recording->notes, note);
}

void recording_add_source(struct recording *recording, const char *path, const char *text,
			  bool changed)
{
	GString *escaped = g_string_sized_new(strlen(text));

	while (*text) {
		size_t length = strcspn(text, "\t\r\n");
		g_autofree char *run = g_strndup(text, length);

		escape_append(escaped, run, "");
		text += length;
		if (*text && *text != '\r')
			g_string_append_c(escaped, *text);
		text += !!*text;
	}

	uint64_t digest = (uint64_t)escaped->len << 32 |
			  crc32_z(0, (const Bytef *)escaped->str, escaped->len);
	struct source source = { recording_transient_string(recording, path),
				 g_string_free(escaped, false), changed, .digest = digest };

	g_array_append_val(recording->sources, source);
}

void recording_copy_source(struct recording *recording, const struct source *source)
{
	recording_add_source(recording, source->path, source->text, source->changed);

	struct source *copy =
		&g_array_index(recording->sources, struct source, recording->sources->len - 1);

	copy->is_partial = source->is_partial;
	if (source->is_partial)
		copy->digest = source->digest;
}

static gboolean has_value(void *key, void *value, void *wanted)
{
	return value == wanted;
}

void recording_set_file_title(struct recording *recording, const char *path, const char *title)
{
	GHashTable *titles = recording->file_titles;

	if (!path || !title || g_hash_table_size(titles) == FILE_TITLES_MAX)
		return;
	path = recording_string(recording, path);
	title = recording_string(recording, title);
	if (g_hash_table_contains(titles, path))
		return;
	if (g_hash_table_find(titles, has_value, (void *)title)) {
		g_autofree char *base = g_path_get_basename(path);
		g_autofree char *longer = g_strconcat(title, " ", base, NULL);

		title = recording_string(recording, longer);
	}
	g_hash_table_insert(titles, (void *)path, (void *)title);
	for (uint32_t id = 0; id < recording->frames->len; id++) {
		struct frame *frame = recording->frames->pdata[id];

		if (frame->path == path) {
			frame->file_title = title;
			g_array_append_val(recording->revised, id);
		}
	}
}

void recording_update_source(struct recording *recording, const char *path, const char *text,
			     bool changed)
{
	GArray *sources = recording->sources;

	recording_add_source(recording, path, text, changed);

	struct source *old = (void *)sources->data, *added = old + sources->len - 1;

	while (old->path != added->path)
		old++;
	if (old == added)
		return;
	if (!g_str_equal(old->text, added->text)) {
		char *former = old->text;

		*old = (struct source){ old->path, added->text, true, .digest = added->digest };
		added->text = former;
		recording->source_updates++;
	}
	g_free(added->text);
	g_array_set_size(sources, sources->len - 1);
}

void recording_set_unit(struct recording *recording, enum unit_kind kind)
{
	recording_set_unit_by_name(recording, unit_of_kind(kind).name);
}

void recording_set_unit_by_name(struct recording *recording, const char *name)
{
	recording->metadata.unit = unit_by_name(recording_string(recording, name));
}

const char *recording_kind_name(enum recording_kind kind)
{
	static const char *const names[RECORDING_KINDS] = {
		[RECORDING_PROFILE] = "profile",   [RECORDING_TOP] = "top",
		[RECORDING_TIMELINE] = "timeline", [RECORDING_TRACE] = "trace",
		[RECORDING_ALLOC] = "alloc",	   [RECORDING_DUMP] = "dump",
	};

	return names[kind];
}

const char *frame_kind_name(const struct frame *frame)
{
	static const char *const names[FRAME_KINDS] = {
		[FRAME_NATIVE] = "native",
		[FRAME_KERNEL] = "kernel",
		[FRAME_MARKER] = "marker",
		[FRAME_SCRIPT] = "script",
	};

	return frame->language ? frame->language->name : names[frame->kind];
}

bool frame_set_kind_by_name(struct frame *frame, const char *name, const struct language *language)
{
	struct frame named = { .language = language, .kind = language ? FRAME_SCRIPT : 0 };

	while (named.kind < FRAME_KINDS && !g_str_equal(name, frame_kind_name(&named)))
		named.kind++;
	if (named.kind == FRAME_KINDS)
		return false;
	frame->kind = named.kind;
	frame->language = language;
	return true;
}

uint64_t recording_loss_total(const struct recording *recording, enum loss_effect effect)
{
	uint64_t total = 0;

	for (guint index = 0; index < recording->losses->len; index++) {
		const struct loss *loss = &g_array_index(recording->losses, struct loss, index);

		total += loss->effect == effect ? loss->count : 0;
	}
	return total;
}
