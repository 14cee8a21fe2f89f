#include "recording/transform/function_table.h"

#include "recording/intern/keys.h"
#include "recording/transform/sums.h"
#include "recording/view.h"

/* Strings are interned, so their addresses stand for them. */
DEFINE_KEY(row, offsetof(struct function_row, self))

struct function_table *function_table_new(const struct recording *recording,
					  enum view_frames frames)
{
	struct function_table table = {
		.rows = g_ptr_array_new_with_free_func(g_free),
		.recording = recording,
		.view = { .frames = frames },
		.by_key = g_hash_table_new(row_hash, row_equal),
		.by_frame = g_ptr_array_new(),
	};

	return g_memdup2(&table, sizeof(table));
}

void function_table_free(struct function_table *table)
{
	if (!table)
		return;
	g_hash_table_unref(table->by_key);
	g_ptr_array_unref(table->by_frame);
	g_ptr_array_unref(table->rows);
	g_free(table);
}

static struct function_row *row_for(struct function_table *table, const struct frame *frame)
{
	struct function_row key = { view_frame_name(&table->view, frame),
				    view_frame_file(&table->view, frame) ?: frame->module,
				    frame_kind_name(frame) };
	struct function_row *row = g_hash_table_lookup(table->by_key, &key);

	if (!row) {
		row = g_memdup2(&key, sizeof(key));
		g_ptr_array_add(table->rows, row);
		g_hash_table_add(table->by_key, row);
	}
	return row;
}

static void count_once(const struct function_table *table, struct function_row *row, uint64_t count)
{
	if (row->last_stack == table->stacks_seen)
		return;
	row->last_stack = table->stacks_seen;
	row->total += count;
	row->has_changed = true;
}

static void count_stack(struct function_table *table, const GArray *frames, uint64_t count)
{
	struct function_row *row = NULL;

	table->stacks_seen++;
	for (guint index = 0; index < frames->len; index++) {
		uint32_t id = g_array_index(frames, uint32_t, index);
		void **known = &table->by_frame->pdata[id];

		row = *known = *known ?: row_for(table, recording_frame(table->recording, id));
		count_once(table, row, count);
	}
	if (!row) {
		row = row_for(table, &view_no_frames);
		count_once(table, row, count);
	}
	row->self += count;
}

void function_table_reset(struct function_table *table)
{
	for (guint index = 0; index < table->rows->len; index++) {
		struct function_row *row = table->rows->pdata[index];

		row->self = row->total = 0;
		row->has_changed = true;
	}
	g_ptr_array_set_size(table->by_frame, 0);
}

void function_table_add(struct function_table *table, const GArray *sums)
{
	const struct recording *recording = table->recording;
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
	bool has_wakers = view_has_wakers(recording);

	g_ptr_array_set_size(table->by_frame, (int)recording->frames->len);
	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sum = &g_array_index(sums, struct sample, index);

		view_stack(&table->view, recording,
			   has_wakers ? view_own_stack(recording, sum->stack) : sum->stack, frames);
		count_stack(table, frames, sum->count);
	}
}

struct function_table *function_table_of(const struct recording *recording, enum view_frames frames)
{
	struct function_table *table = function_table_new(recording, frames);
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ 0 });

	function_table_add(table, sums);
	return table;
}
