#include "format/output/records.h"

#include <inttypes.h>
#include <string.h>

#include "recording/keys.h"

struct record {
	uint64_t count;
	char text[];
};

struct renderer {
	const struct record_format *format;
	const struct view *view;
	const struct recording *recording;
	GPtrArray *all_labels; /* by frame id; NULL until needed */
	GArray *ids;
	GPtrArray *frames;
	GPtrArray *labels;
	GString *text;
};

static void render(struct renderer *renderer, const struct sample *sample)
{
	view_stack(renderer->view, renderer->recording, sample->stack, renderer->ids);
	g_ptr_array_set_size(renderer->frames, 0);
	g_ptr_array_set_size(renderer->labels, 0);
	for (guint index = 0; index < renderer->ids->len; index++) {
		uint32_t id = g_array_index(renderer->ids, uint32_t, index);
		const struct frame *frame = recording_frame(renderer->recording, id);

		if (!renderer->all_labels->pdata[id]) {
			renderer->format->label(renderer->view, frame,
						g_string_truncate(renderer->text, 0));
			renderer->all_labels->pdata[id] = g_strdup(renderer->text->str);
		}
		g_ptr_array_add(renderer->frames, (void *)frame);
		g_ptr_array_add(renderer->labels, renderer->all_labels->pdata[id]);
	}
	renderer->format->render(renderer->view,
				 recording_thread(renderer->recording, sample->thread),
				 (const struct frame *const *)renderer->frames->pdata,
				 (const char *const *)renderer->labels->pdata, renderer->ids->len,
				 g_string_truncate(renderer->text, 0));
}

static GPtrArray *merge(const struct record_format *format, const struct view *view,
			const struct recording *recording)
{
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ format->threads });
	g_autoptr(GHashTable) by_text = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) all_labels = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GPtrArray) frames = g_ptr_array_new();
	g_autoptr(GPtrArray) labels = g_ptr_array_new();
	g_autoptr(GString) text = g_string_new(NULL);
	struct renderer renderer = {
		format, view, recording, all_labels, ids, frames, labels, text
	};
	GPtrArray *records = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_set_size(all_labels, (int)recording->frames->len);
	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sample = &g_array_index(sums, struct sample, index);

		render(&renderer, sample);

		struct record *record = g_hash_table_lookup(by_text, text->str);

		if (!record) {
			record = g_malloc0(sizeof(*record) + text->len + 1);
			memcpy(record->text, text->str, text->len);
			g_hash_table_insert(by_text, record->text, record);
			g_ptr_array_add(records, record);
		}
		record->count += sample->count;
	}
	return records;
}

static int compare_records(const void *one_pointer, const void *other_pointer)
{
	const struct record *one = *(void *const *)one_pointer;
	const struct record *other = *(void *const *)other_pointer;

	return key_compare(one->count, other->count) ?: strcmp(one->text, other->text);
}

void records_write(const struct record_format *format, const struct view *view,
		   const struct recording *recording, FILE *file)
{
	g_autoptr(GPtrArray) records = merge(format, view, recording);
	guint first = view->top && records->len > view->top ? records->len - view->top : 0;

	g_ptr_array_sort(records, compare_records);
	for (guint index = first; index < records->len; index++) {
		const struct record *record = records->pdata[index];

		fprintf(file, "%s%s%" PRIu64 "%s", record->text, format->before_count,
			record->count, format->after_count);
	}
}

bool records_delimit(const struct view *view, const struct frame *const *frames, size_t index)
{
	return view->delimited && index && frames[index]->kind == FRAME_KERNEL &&
	       frames[index - 1]->kind != FRAME_KERNEL;
}
