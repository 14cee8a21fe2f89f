#include "recording/transform/filter.h"

#include "recording/frame/origin.h"
#include "recording/heap.h"
#include "recording/text/metadata.h"
#include "recording/transform/range.h"
#include "recording/transform/source_merger.h"

#define UNSET G_MAXUINT32

enum match {
	MATCHES_FOCUS = 1 << 0,
	MATCHES_IGNORE = 1 << 1,
};

struct copier {
	const struct recording *from;
	struct recording *to;
	/* By old id: the new one, or UNSET. */
	uint32_t *frames, *stacks, *tag_sets, *tasks;
	GArray *pending;
	GHashTable *paths; /* of the frames copied */
	struct source_merger *merger; /* NULL unless `to` has other recordings in it */
};

static bool has_id(const GArray *ids, int32_t id)
{
	for (guint index = 0; ids && index < ids->len; index++)
		if (g_array_index(ids, int32_t, index) == id)
			return true;
	return !ids;
}

static bool matches(const GRegex *pattern, const char *text)
{
	return pattern && g_regex_match(pattern, text, 0, NULL);
}

static uint8_t match_frame(const struct filter *filter, const struct frame *frame)
{
	return (filter->focus && origin_frame_matches(filter->focus, frame) ? MATCHES_FOCUS : 0) |
	       (filter->ignore && origin_frame_matches(filter->ignore, frame) ? MATCHES_IGNORE : 0);
}

/* For each stack, what any of its frames matches. The caller frees the array. */
static uint8_t *match_stacks(const struct filter *filter, const struct recording *recording)
{
	g_autofree uint8_t *frames = g_new0(uint8_t, recording->frames->len);
	uint8_t *stacks = g_new0(uint8_t, recording->stacks->len);

	if (!filter->focus && !filter->ignore)
		return stacks;
	for (uint32_t id = 0; id < recording->frames->len; id++)
		frames[id] = match_frame(filter, recording_frame(recording, id));
	/* A caller comes before its callees. */
	for (uint32_t id = STACK_EMPTY + 1; id < recording->stacks->len; id++) {
		const struct stack *stack = recording_stack(recording, id);

		stacks[id] = stacks[stack->caller];
		for (uint32_t frame = stack->frame + 1; frame--;
		     frame = recording_frame(recording, frame)->inlined_in)
			stacks[id] |= frames[frame];
	}
	return stacks;
}

static uint32_t copy_frame(struct copier *copier, uint32_t id)
{
	if (copier->frames[id] == UNSET) {
		struct frame frame = *recording_frame(copier->from, id);

		if (frame.inlined_in)
			frame.inlined_in = copy_frame(copier, frame.inlined_in - 1) + 1;
		if (copier->merger)
			frame.path = source_merger_add(copier->merger, frame.path);
		recording_set_file_title(copier->to, frame.path, frame.file_title);
		copier->frames[id] = recording_add_frame(copier->to, &frame);
		g_hash_table_add(copier->paths, (void *)frame.path);
	}
	return copier->frames[id];
}

static uint32_t copy_stack(struct copier *copier, uint32_t id)
{
	g_array_set_size(copier->pending, 0);
	for (uint32_t at = id; copier->stacks[at] == UNSET;
	     at = recording_stack(copier->from, at)->caller)
		g_array_append_val(copier->pending, at);
	for (guint index = copier->pending->len; index--;) {
		uint32_t at = g_array_index(copier->pending, uint32_t, index);
		const struct stack *stack = recording_stack(copier->from, at);

		uint32_t frame = copy_frame(copier, stack->frame);

		copier->stacks[at] = copier->to->stacks->len;
		if (copier->merger)
			copier->stacks[at] = recording_add_stack(
				copier->to, copier->stacks[stack->caller], frame);
		else
			recording_append_stack(copier->to, copier->stacks[stack->caller], frame);
	}
	return copier->stacks[id];
}

static uint32_t copy_tags(struct copier *copier, uint32_t id)
{
	const struct tag_set *set = recording_tags(copier->from, id);

	if (copier->tag_sets[id] == UNSET)
		copier->tag_sets[id] =
			set ? recording_add_tags(copier->to, set->tags, set->count) : 0;
	return copier->tag_sets[id];
}

static uint32_t copy_task(struct copier *copier, uint32_t id)
{
	if (copier->tasks[id] == UNSET)
		copier->tasks[id] =
			recording_add_task(copier->to, recording_task(copier->from, id));
	return copier->tasks[id];
}

static void copy_the_rest(const struct copier *copier)
{
	const struct recording *from = copier->from;
	struct recording *to = copier->to;

	for (guint index = 0; index < from->losses->len; index++)
		recording_add_loss(to, &g_array_index(from->losses, struct loss, index));
	for (guint index = 0; index < from->runtimes->len; index++)
		recording_add_runtime(to, from->runtimes->pdata[index]);
	for (guint index = 0; index < from->notes->len; index++)
		recording_add_note_as_is(to, from->notes->pdata[index]);
	for (guint index = 0; !copier->merger && index < from->sources->len; index++) {
		const struct source *source = &g_array_index(from->sources, struct source, index);

		if (g_hash_table_contains(copier->paths, source->path))
			recording_copy_source(to, source);
	}
}

static uint32_t *unset_ids(guint count)
{
	uint32_t *ids = g_new(uint32_t, count + 1);

	for (guint index = 0; index <= count; index++)
		ids[index] = UNSET;
	return ids;
}

static bool passes_thread(const struct filter *filter, const struct thread *thread)
{
	return has_id(filter->pids, thread->pid) && has_id(filter->tids, thread->tid) &&
	       (!filter->thread_name || matches(filter->thread_name, thread->name) ||
		(thread->script_name && matches(filter->thread_name, thread->script_name)));
}

static struct range range_of_filter(const struct filter *filter)
{
	return (struct range){ filter->from_ns, filter->to_ns ?: RANGE_NO_END };
}

static bool passes_frames(const struct filter *filter, uint8_t found)
{
	return found == (filter->focus ? MATCHES_FOCUS : 0);
}

static bool passes_tags(const struct filter *filter, const struct tag_set *set)
{
	for (size_t wanted = 0; wanted < filter->tag_count; wanted++) {
		bool found = false;

		for (size_t index = 0; set && index < set->count && !found; index++)
			found = g_str_equal(set->tags[index].name, filter->tags[wanted].name) &&
				matches(filter->tags[wanted].value, set->tags[index].value);
		if (!found)
			return false;
	}
	return true;
}

/* `from` is already clipped to the filter's range. */
static void copy_timeline(const struct filter *filter, struct copier *copier,
			  const struct timeline *from, const uint8_t *found)
{
	struct timeline *to = &copier->to->timeline;
	g_autofree uint32_t *lifetimes = unset_ids(from->lifetimes->len);
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);

	for (guint index = 0; index < from->lifetimes->len; index++) {
		struct thread_lifetime lifetime = *timeline_lifetime(from, index);

		if (!lifetime.name ||
		    !passes_thread(filter,
				   &(struct thread){ lifetime.name, lifetime.pid, lifetime.tid,
						     .script_name = lifetime.script_name }))
			continue;
		lifetime.name = recording_string(copier->to, lifetime.name);
		lifetime.script_name = recording_string(copier->to, lifetime.script_name);
		lifetime.entry = recording_string(copier->to, lifetime.entry);
		lifetimes[index] = to->lifetimes->len;
		g_array_append_val(to->lifetimes, lifetime);
		g_hash_table_add(pids, GINT_TO_POINTER(lifetime.pid));
	}
	for (guint index = 0; index < from->intervals->len; index++) {
		const struct interval *row = timeline_interval(from, index);

		if (g_hash_table_contains(pids, GINT_TO_POINTER(row->pid)))
			g_array_append_vals(to->intervals, row, 1);
	}
	for (guint index = 0; index < from->spans->len; index++) {
		struct thread_span span = *timeline_span(from, index);

		span.lifetime = lifetimes[span.lifetime];
		if (span.lifetime != UNSET)
			g_array_append_val(to->spans, span);
	}
	for (guint index = 0; index < from->waits->len; index++) {
		struct thread_wait wait = *timeline_wait(from, index);

		wait.lifetime = lifetimes[wait.lifetime];
		if (wait.lifetime == UNSET || !passes_frames(filter, found[wait.stack]))
			continue;
		wait.waker = recording_string(copier->to, wait.waker);
		wait.stack = copy_stack(copier, wait.stack);
		wait.waker_stack = copy_stack(copier, wait.waker_stack);
		g_array_append_val(to->waits, wait);
	}
}

/* Whether a trace event passes. Its first two numeric columns are its pid and tid. */
static bool passes_event(const struct filter *filter, enum trace_table table,
			 const union trace_cell *cells, const uint8_t *found)
{
	if (table == TABLE_MEMORY)
		return true;
	if (table == TABLE_HEAP) {
		const struct heap_row *row = (const void *)cells;
		struct thread thread = heap_thread_of(row);

		return passes_thread(filter, &thread) && passes_frames(filter, found[row->stack]);
	}

	const char *types = trace_layouts[table].types;
	const union trace_cell *who = cells + (types[0] == 't');
	const char *stack = strchr(types, 's');

	return has_id(filter->pids, (int32_t)who[0].number) &&
	       has_id(filter->tids, (int32_t)who[1].number) &&
	       (!stack || passes_frames(filter, found[cells[stack - types].number]));
}

static void copy_trace_row(struct copier *copier, enum trace_table table,
			   const union trace_cell *row)
{
	struct trace *to = &copier->to->trace;
	union trace_cell *cell =
		trace_cells(to, table, g_array_append_vals(to->tables[table], row, 1)->len - 1);

	for (const char *type = trace_layouts[table].types; *type; type++, cell++) {
		if (*type == 't')
			cell->text = recording_string(copier->to, cell->text);
		else if (*type == 's')
			cell->number = copy_stack(copier, cell->number);
		else if (g_ascii_tolower(*type) == 'f' && cell->number != TRACE_UNKNOWN)
			cell->number = copy_frame(copier, cell->number);
	}
}

static void copy_trace(const struct filter *filter, struct copier *copier, const uint8_t *found)
{
	const struct trace *from = &copier->from->trace;

	for (enum trace_table table = 0; table < TRACE_TABLES; table++) {
		bool has_sums = trace_layouts[table].key_columns;
		g_autoptr(GArray) rows = range_clip_events(range_of_filter(filter), from, table);

		for (guint index = 0; index < rows->len; index++) {
			const union trace_cell *row =
				(void *)(rows->data +
					 (size_t)index * g_array_get_element_size(rows));

			if (has_sums || passes_event(filter, table, row, found))
				copy_trace_row(copier, table, row);
		}
		if (has_sums && from->tables[table]->len)
			recording_add_note(
				copier->to,
				"The sums of calls, lines and objects are those of the whole.");
	}
}

static void copy(const struct filter *filter, const struct recording *recording,
		 struct recording *to, bool merges)
{
	g_autofree uint8_t *found = match_stacks(filter, recording);
	g_autofree uint32_t *frames = unset_ids(recording->frames->len);
	g_autofree uint32_t *stacks = unset_ids(recording->stacks->len);
	g_autofree uint32_t *threads = unset_ids(recording->threads->len);
	g_autofree uint32_t *tag_sets = unset_ids(intern_table_end(&recording->tag_sets));
	g_autofree uint32_t *tasks = unset_ids(intern_table_end(&recording->tasks));
	g_autofree bool *wanted = g_new0(bool, recording->threads->len);
	g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
	g_autoptr(SourceMerger) merger = merges ? source_merger_new(to, recording) : NULL;
	struct copier copier = { recording, to,	     frames, stacks, tag_sets,
				 tasks,	    pending, paths,  merger };
	struct timeline clipped;

	stacks[STACK_EMPTY] = STACK_EMPTY;
	for (uint32_t id = 0; id < recording->threads->len; id++)
		wanted[id] = passes_thread(filter, recording_thread(recording, id));
	for (guint index = 0; index < recording->samples->len; index++) {
		struct sample sample = *recording_sample(recording, index);

		sample.count = range_clip_sample(range_of_filter(filter), recording, &sample);
		if (!wanted[sample.thread] || !sample.count ||
		    !passes_frames(filter, found[sample.stack]) ||
		    !passes_tags(filter, recording_tags(recording, sample.tags)))
			continue;
		if (threads[sample.thread] == UNSET)
			threads[sample.thread] = recording_add_thread(
				copier.to, recording_thread(recording, sample.thread));
		sample.thread = threads[sample.thread];
		sample.stack = copy_stack(&copier, sample.stack);
		sample.tags = copy_tags(&copier, sample.tags);
		sample.task = copy_task(&copier, sample.task);
		recording_append_sample(copier.to, &sample);
	}
	timeline_init(&clipped);
	range_clip_timeline(range_of_filter(filter), &recording->timeline, &clipped);
	copy_timeline(filter, &copier, &clipped, found);
	timeline_clear(&clipped);
	copy_trace(filter, &copier, found);
	copy_the_rest(&copier);
}

struct recording *filter_apply(const struct filter *filter, const struct recording *recording)
{
	struct recording *part = recording_new();

	copy(filter, recording, part, false);
	metadata_copy(part, &recording->metadata);
	range_describe(range_of_filter(filter), recording, part);
	g_array_append_vals(part->weights, recording->weights->data, recording->weights->len);
	part->metadata.filtered_out += recording->reported - part->reported;
	return part;
}

void filter_add_all(struct recording *whole, const struct recording *part)
{
	copy(&(struct filter){ 0 }, part, whole, true);
}
