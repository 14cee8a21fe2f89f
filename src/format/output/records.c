#include "format/output/records.h"

#include <inttypes.h>

struct record {
	uint64_t count;
	char text[];
};

/* Fills `shown` from the frame ids. `labels` is by frame id, and NULL until one is needed. */
static void label_frames(const struct record_format *format, const struct view *view,
			 const struct recording *recording, const GArray *ids, GPtrArray *labels,
			 GArray *shown)
{
	g_array_set_size(shown, ids->len);
	for (guint index = 0; index < ids->len; index++) {
		uint32_t id = g_array_index(ids, uint32_t, index);
		const struct frame *frame = recording_frame(recording, id);

		if (!labels->pdata[id]) {
			g_autoptr(GString) label = g_string_new(NULL);

			format->label(view, frame, label);
			labels->pdata[id] = g_strdup(label->str);
		}
		g_array_index(shown, struct record_frame, index) =
			(struct record_frame){ frame, labels->pdata[id] };
	}
}

static GPtrArray *merge(const struct record_format *format, const struct view *view,
			const struct recording *recording)
{
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ format->threads });
	g_autoptr(GHashTable) by_text = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GArray) shown = g_array_new(false, false, sizeof(struct record_frame));
	g_autoptr(GString) text = g_string_new(NULL);
	GPtrArray *records = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_set_size(labels, (int)recording->frames->len);
	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sample = &g_array_index(sums, struct sample, index);

		view_stack(view, recording, sample->stack, ids);
		label_frames(format, view, recording, ids, labels, shown);
		format->render(view, recording_thread(recording, sample->thread),
			       (const void *)shown->data, shown->len, g_string_truncate(text, 0));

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

	if (one->count != other->count)
		return one->count < other->count ? -1 : 1;
	return strcmp(one->text, other->text);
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

bool records_delimit(const struct view *view, const struct record_frame *frames, size_t index)
{
	return view->delimited && index && frames[index].frame->kind == FRAME_KERNEL &&
	       frames[index - 1].frame->kind != FRAME_KERNEL;
}
