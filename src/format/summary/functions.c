/* The sections of a summary that list functions: for other views than `own`, and outside own code.
 */
#include "format/output/describe.h"
#include "format/summary/sections.h"
#include "recording/intern/keys.h"

#define FUNCTION_ROWS 10
#define OUTSIDE_ROWS 3
#define OUTSIDE_PERCENT_MIN 10
#define ROW_PERCENT_MIN 2.0
#define TREE_ROWS 14

struct function_sum {
	char *label;
	uint64_t count;
};

static int compare_functions(const void *one_pointer, const void *other_pointer)
{
	const struct function_sum *one = one_pointer, *other = other_pointer;

	if (one->count != other->count)
		return one->count > other->count ? -1 : 1;
	return strcmp(one->label, other->label);
}

static const struct frame *frame_in(const struct recording *recording, const GArray *ids,
				    guint index)
{
	return recording_frame(recording, g_array_index(ids, uint32_t, index));
}

/* The frame that stands in for own code, and the built-in that it calls. NULL if there is own code.
 */
static char *label_hint(const struct recording *recording, const GArray *ids)
{
	g_autoptr(GString) label = g_string_new(NULL);

	for (guint index = 0; index < ids->len; index++) {
		const struct frame *frame = frame_in(recording, ids, index);
		g_autofree char *name = frame->kind == FRAME_KERNEL ? g_strdup(frame->name)
								    : sections_callee(frame);

		if (frame->is_own)
			return NULL;
		if (frame->flags & (FRAME_CUTS_NATIVE | FRAME_CUTS_SCRIPT) && ids->len > 1)
			continue;
		if (!label->len || frame->kind == FRAME_MARKER || frame->builtin_name ||
		    frame_is_script(frame))
			g_string_append_printf(label, "%s%s", label->len ? " -> " : "", name);
	}
	return g_strdup(label->str);
}

static char *label_innermost(const struct view *view, const struct recording *recording,
			     const GArray *ids)
{
	if (!ids->len)
		return g_strdup(view_no_frames.name);
	if (view->frames == VIEW_OWN)
		return label_hint(recording, ids);

	GString *label = g_string_new(NULL);

	label_append(view, frame_in(recording, ids, ids->len - 1), "", label);
	return g_string_free(label, false);
}

void sections_functions(struct screen *screen, const struct weighted_stacks *stacks,
			enum view_frames frames, const char *heading, guint limit)
{
	struct view view = { .frames = frames, .no_lines = true };
	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct function_sum));
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GArray) listed = g_array_new(false, false, sizeof(struct sample));

	for (guint index = 0; index < stacks->sums->len; index++) {
		const struct sample *sum = &g_array_index(stacks->sums, struct sample, index);

		view_stack(&view, stacks->recording, view_own_stack(stacks->recording, sum->stack),
			   ids);

		struct function_sum row = { label_innermost(&view, stacks->recording, ids) };

		if (!row.label)
			continue;
		g_array_append_vals(listed, sum, 1);

		guint number = key_number_take(numbers, row.label);

		if (number == rows->len)
			g_array_append_val(rows, row);
		g_array_index(rows, struct function_sum, number).count += sum->count;
	}
	g_array_sort(rows, compare_functions);
	if (!rows->len || screen_room(screen) < 3)
		return;
	screen_heading(screen, "%s", heading);

	bool has_packages =
		frames == VIEW_OWN && listed->len < stacks->sums->len &&
		sections_packages(screen, &(struct weighted_stacks){ stacks->recording, listed,
								     stacks->whole });

	for (guint index = 0; index < MIN(rows->len, limit) && screen_room(screen); index++) {
		const struct function_sum *row = &g_array_index(rows, struct function_sum, index);
		g_autofree char *figures = sections_figures(stacks, row->count);

		if ((index || has_packages) &&
		    describe_percent(row->count, stacks->whole) < ROW_PERCENT_MIN)
			break;
		screen_line(screen, "%s%s", figures, row->label);
	}
}

void sections_calls(struct screen *screen, const struct weighted_stacks *stacks,
		    const struct own_lines *lines)
{
	enum view_frames frames = screen->options->view.frames;
	double outside = describe_percent(lines->outside, stacks->whole);
	guint rows = screen->options->rows ?: FUNCTION_ROWS;

	if (frames != VIEW_MIXED && frames != VIEW_OWN) {
		sections_functions(screen, stacks, frames, "Hottest functions", rows);
		sections_call_tree(screen, stacks, frames, "Calls", SCREEN_LINES);
		return;
	}

	g_autofree char *heading =
		g_strdup_printf("With no own code on the stack: %.0f%%", outside);
	int kept_back = outside >= OUTSIDE_PERCENT_MIN ? 3 + OUTSIDE_ROWS : 0;

	screen->reserved += kept_back;
	sections_call_tree(screen, stacks, VIEW_OWN, "Own calls, each at its hottest line",
			   TREE_ROWS);
	screen->reserved -= kept_back;
	if (kept_back)
		sections_functions(screen, stacks, VIEW_OWN, heading,
				   lines->outside * 10 >= stacks->whole * 9 ? rows : OUTSIDE_ROWS);
}
