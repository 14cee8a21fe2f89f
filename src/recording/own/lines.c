#include "recording/own/lines.h"

#include "recording/intern/keys.h"
#include "recording/view.h"

/* Strings are interned, so their addresses stand for them. */
DEFINE_KEY(line, offsetof(struct own_line, function))

static void free_line(void *pointer)
{
	struct own_line *line = pointer;

	g_hash_table_unref(line->callees);
	g_free(line);
}

struct own_lines *own_lines_new(const struct recording *recording)
{
	struct own_lines lines = { .rows = g_ptr_array_new_with_free_func(free_line),
				   .recording = recording,
				   .by_key = g_hash_table_new(line_hash, line_equal),
				   .by_frame = g_ptr_array_new(),
				   .frames = g_array_new(false, false, sizeof(uint32_t)) };

	return g_memdup2(&lines, sizeof(lines));
}

void own_lines_free(struct own_lines *lines)
{
	if (!lines)
		return;
	g_hash_table_unref(lines->by_key);
	g_ptr_array_unref(lines->by_frame);
	g_ptr_array_unref(lines->rows);
	g_array_unref(lines->frames);
	g_free(lines);
}

static struct own_line *row_for(struct own_lines *lines, const struct frame *frame)
{
	struct own_line key = {
		.key_function = lines->merges_functions && frame->line ? NULL : frame->plain_name,
		.file = frame_plain_file(frame) ?: frame->module,
		.line = frame->line,
		.function = frame->plain_name,
		.path = frame->path,
	};
	struct own_line *line = g_hash_table_lookup(lines->by_key, &key);

	if (!line) {
		line = g_memdup2(&key, sizeof(key));
		line->callees = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		g_ptr_array_add(lines->rows, line);
		g_hash_table_add(lines->by_key, line);
	}
	return line;
}

static struct own_line *row_for_id(struct own_lines *lines, uint32_t id)
{
	if (id >= lines->by_frame->len)
		g_ptr_array_set_size(lines->by_frame, (int)lines->recording->frames->len);

	void **known = &lines->by_frame->pdata[id];

	return *known = *known ?: row_for(lines, recording_frame(lines->recording, id));
}

static struct own_callee *callee_for(struct own_line *line, const struct frame *frame)
{
	struct own_callee *callee = g_hash_table_lookup(line->callees, frame->plain_name);

	if (!callee) {
		callee = g_new0(struct own_callee, 1);
		callee->frame = frame;
		g_hash_table_insert(line->callees, (void *)frame->plain_name, callee);
	}
	return callee;
}

/* Counts only grow, so the callee that has just gained is the only one that can take the lead. */
static void rank(const struct own_callee **dearest, const struct own_callee *callee, bool by_self)
{
	uint64_t count = by_self ? callee->self : callee->total;
	uint64_t most = !*dearest ? 0 : by_self ? (*dearest)->self : (*dearest)->total;

	if (count > most || (count && count == most && callee != *dearest &&
			     strcmp(callee->frame->plain_name, (*dearest)->frame->plain_name) < 0))
		*dearest = callee;
}

struct own_line *own_lines_add(struct own_lines *lines, uint32_t stack, uint64_t count)
{
	static const struct view view = { .frames = VIEW_OWN };
	const struct recording *recording = lines->recording;
	struct own_line *innermost = NULL, *caller = NULL;
	struct own_callee *exit = NULL;
	bool keeps_exit = false;
	uint64_t seen = ++lines->stacks_seen;

	view_stack(&view, recording, view_own_stack(recording, stack), lines->frames);
	for (guint index = 0; index < lines->frames->len; index++) {
		uint32_t id = g_array_index(lines->frames, uint32_t, index);
		const struct frame *frame = recording_frame(recording, id);

		if (caller) {
			struct own_callee *callee = callee_for(caller, frame);

			callee->total += callee->last_stack == seen ? 0 : count;
			callee->last_stack = seen;
			rank(&caller->dearest_by_total, callee, false);
			exit = keeps_exit ? exit : callee;
		}
		caller = frame->is_own ? row_for_id(lines, id) : NULL;
		if (!caller)
			continue;
		/* A line that hands a lambda to a library is paying for that library call. */
		keeps_exit = lines->merges_functions && caller == innermost && exit &&
			     !exit->frame->is_own && exit->frame->origin == ORIGIN_LIBRARY;
		exit = keeps_exit ? exit : NULL;
		innermost = caller;
		caller->total += caller->last_stack == seen ? 0 : count;
		caller->last_stack = seen;
		caller->has_changed = true;
	}
	*(innermost ? &innermost->self : &lines->outside) += count;
	if (innermost && exit) {
		exit->self += count;
		rank(&innermost->dearest_by_self, exit, true);
	}
	return innermost;
}

const struct own_line *own_lines_of_waker(struct own_lines *lines, uint32_t stack)
{
	static const struct view view = { .frames = VIEW_OWN };

	if (view_own_stack(lines->recording, stack) == stack)
		return NULL;
	view_stack(&view, lines->recording, stack, lines->frames);
	for (guint index = lines->frames->len; index--;) {
		const struct frame *frame = recording_frame(
			lines->recording, g_array_index(lines->frames, uint32_t, index));

		if (frame->is_own)
			return row_for(lines, frame);
		if (frame->flags & FRAME_WAKER)
			break;
	}
	return NULL;
}

void own_lines_reset(struct own_lines *lines)
{
	for (guint index = 0; index < lines->rows->len; index++) {
		struct own_line *line = lines->rows->pdata[index];

		line->self = line->total = 0;
		line->dearest_by_self = line->dearest_by_total = NULL;
		line->has_changed = true;
		g_hash_table_remove_all(line->callees);
	}
	g_ptr_array_set_size(lines->by_frame, 0);
	lines->outside = 0;
}

static int compare_lines(const void *one_pointer, const void *other_pointer)
{
	const struct own_line *one = *(void *const *)one_pointer;
	const struct own_line *other = *(void *const *)other_pointer;

	if (one->self != other->self)
		return one->self > other->self ? -1 : 1;
	if (one->file != other->file)
		return g_strcmp0(one->file, other->file);
	if (one->line != other->line)
		return one->line < other->line ? -1 : 1;
	return strcmp(one->function, other->function);
}

GPtrArray *own_lines_hottest(const struct own_lines *lines)
{
	GPtrArray *hottest = g_ptr_array_new();

	for (guint index = 0; index < lines->rows->len; index++)
		if (((struct own_line *)lines->rows->pdata[index])->self)
			g_ptr_array_add(hottest, lines->rows->pdata[index]);
	g_ptr_array_sort(hottest, compare_lines);
	return hottest;
}
