#include "format/output/hottest.h"

#include "recording/text/label.h"

/* The innermost script frame, or else the innermost of all. */
static uint32_t responsible_frame(const struct recording *recording, uint32_t stack)
{
	for (uint32_t at = stack; at != STACK_EMPTY; at = recording_stack(recording, at)->caller) {
		uint32_t frame = recording_stack(recording, at)->frame;

		if (frame_is_script(recording_frame(recording, frame)))
			return frame;
	}
	return recording_stack(recording, stack)->frame;
}

static int compare_functions(const void *one_pointer, const void *other_pointer)
{
	const struct hot_function *one = one_pointer, *other = other_pointer;

	if (one->count != other->count)
		return one->count > other->count ? -1 : 1;
	return strcmp(one->label, other->label);
}

static void clear_function(void *function)
{
	g_free(((struct hot_function *)function)->label);
}

GArray *hottest_functions(const struct recording *recording, const struct sample *samples,
			  guint count, guint limit)
{
	static const struct view view = { .no_lines = true, .annotated = true };
	g_autofree uint64_t *counts = g_new0(uint64_t, recording->frames->len);
	g_autoptr(GHashTable) slots = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GString) label = g_string_new(NULL);
	GArray *functions = g_array_new(false, false, sizeof(struct hot_function));

	g_array_set_clear_func(functions, clear_function);
	for (guint index = 0; index < count; index++) {
		uint32_t stack = view_own_stack(recording, samples[index].stack);

		if (stack != STACK_EMPTY)
			counts[responsible_frame(recording, stack)] += samples[index].count;
	}
	for (uint32_t id = 0; id < recording->frames->len; id++) {
		void *slot;

		if (!counts[id])
			continue;
		label_append(&view, recording_frame(recording, id), "",
			     g_string_truncate(label, 0));
		if (!g_hash_table_lookup_extended(slots, label->str, NULL, &slot)) {
			struct hot_function function = { g_strdup(label->str), 0 };

			slot = GUINT_TO_POINTER(functions->len);
			g_hash_table_insert(slots, function.label, slot);
			g_array_append_val(functions, function);
		}
		g_array_index(functions, struct hot_function, GPOINTER_TO_UINT(slot)).count +=
			counts[id];
	}
	g_array_sort(functions, compare_functions);
	return g_array_set_size(functions, MIN(functions->len, limit));
}
