#include "recording/transform/filter.h"

#include "recording/text/label.h"
#include "recording/text/metadata.h"
#include "recording/transform/range.h"

#define UNSET G_MAXUINT32

enum match {
	MATCHES_FOCUS = 1 << 0,
	MATCHES_IGNORE = 1 << 1,
};

struct copier {
	const struct filter *filter;
	const struct recording *from;
	struct recording *to;
	bool merges; /* `to` has other recordings in it */
	uint8_t *found; /* by old stack: what any of its frames matches */
	/* By old id: the new one, or UNSET. */
	uint32_t *frames, *stacks;
	GArray *pending;
	GHashTable *paths; /* of the frames copied: old path -> new path */
	GHashTable *from_sources, *to_sources; /* in a merge: path -> 1 + index among the sources */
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
	g_autoptr(GString) label = g_string_new(NULL);

	label_append(&(struct view){ 0 }, frame, "", label);
	return (matches(filter->focus, label->str) ? MATCHES_FOCUS : 0) |
	       (matches(filter->ignore, label->str) ? MATCHES_IGNORE : 0);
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

static GHashTable *index_sources(const struct recording *recording)
{
	GHashTable *indexes = g_hash_table_new(NULL, NULL);

	for (guint number = recording->sources->len; number; number--)
		g_hash_table_insert(
			indexes,
			(char *)g_array_index(recording->sources, struct source, number - 1).path,
			GUINT_TO_POINTER(number));
	return indexes;
}

static const struct source *find_source(const struct recording *recording, GHashTable *indexes,
					const char *path)
{
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(indexes, path));

	return number ? &g_array_index(recording->sources, struct source, number - 1) : NULL;
}

/*
 * A frame finds its source by path, and merged recordings can have different files under one path.
 * Adds the source unless it is there, and returns its new path, such as "/app/main.c (version 2)".
 */
static const char *merge_source(struct copier *copier, const struct source *source)
{
	for (guint version = 1;; version++) {
		g_autofree char *numbered =
			g_strdup_printf("%s (version %u)", source->path, version);
		const char *path =
			recording_string(copier->to, version > 1 ? numbered : source->path);
		const struct source *known = find_source(copier->to, copier->to_sources, path);

		if (!known) {
			recording_add_source(copier->to, path, source->text, source->changed);
			g_hash_table_insert(copier->to_sources, (char *)path,
					    GUINT_TO_POINTER(copier->to->sources->len));
			return path;
		}
		if (known->changed == source->changed && g_str_equal(known->text, source->text))
			return path;
	}
}

/* In a merge, a path without a source becomes NULL. */
static const char *copy_path(struct copier *copier, const char *old)
{
	const char *path = old;

	if (g_hash_table_contains(copier->paths, old))
		return g_hash_table_lookup(copier->paths, old);
	if (copier->merges) {
		const struct source *source = find_source(copier->from, copier->from_sources, old);

		path = source ? merge_source(copier, source) : NULL;
	}
	g_hash_table_insert(copier->paths, (char *)old, (char *)path);
	return path;
}

static uint32_t copy_frame(struct copier *copier, uint32_t id)
{
	if (copier->frames[id] == UNSET) {
		struct frame frame = *recording_frame(copier->from, id);

		if (frame.inlined_in)
			frame.inlined_in = copy_frame(copier, frame.inlined_in - 1) + 1;
		frame.path = copy_path(copier, frame.path);
		copier->frames[id] = recording_add_frame(copier->to, &frame);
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
		if (copier->merges)
			copier->stacks[at] = recording_add_stack(
				copier->to, copier->stacks[stack->caller], frame);
		else
			recording_append_stack(copier->to, copier->stacks[stack->caller], frame);
	}
	return copier->stacks[id];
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
		recording_add_note(to, from->notes->pdata[index]);
	for (guint index = 0; !copier->merges && index < from->sources->len; index++) {
		const struct source *source = &g_array_index(from->sources, struct source, index);

		if (g_hash_table_contains(copier->paths, source->path))
			recording_add_source(to, source->path, source->text, source->changed);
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
	       (!filter->thread_name || matches(filter->thread_name, thread->name));
}

static struct range range_of_filter(const struct filter *filter)
{
	return (struct range){ filter->from_ns, filter->to_ns ?: RANGE_NO_END };
}

static bool passes_stack(const struct copier *copier, uint32_t stack)
{
	return copier->found[stack] == (copier->filter->focus ? MATCHES_FOCUS : 0);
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
static void copy_timeline(struct copier *copier, const struct timeline *from)
{
	struct timeline *to = &copier->to->timeline;
	g_autofree uint32_t *lifetimes = unset_ids(from->lifetimes->len);
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);

	for (guint index = 0; index < from->lifetimes->len; index++) {
		struct thread_lifetime lifetime = *timeline_lifetime(from, index);

		if (!lifetime.name ||
		    !passes_thread(copier->filter,
				   &(struct thread){ lifetime.name, lifetime.pid, lifetime.tid }))
			continue;
		lifetime.name = recording_string(copier->to, lifetime.name);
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
		if (wait.lifetime == UNSET || !passes_stack(copier, wait.stack))
			continue;
		wait.waker = recording_string(copier->to, wait.waker);
		wait.stack = copy_stack(copier, wait.stack);
		wait.waker_stack = copy_stack(copier, wait.waker_stack);
		g_array_append_val(to->waits, wait);
	}
}

/* Whether a trace event passes. Its first two numeric columns are its pid and tid. */
static bool passes_event(const struct copier *copier, enum trace_table table,
			 const union trace_cell *cells)
{
	const struct filter *filter = copier->filter;

	if (table == TABLE_MEMORY)
		return true;
	if (table == TABLE_HEAP) {
		const struct heap_row *row = (const void *)cells;

		return passes_thread(filter, &(struct thread){ row->thread, (int32_t)row->pid }) &&
		       passes_stack(copier, row->stack);
	}

	const char *types = trace_layouts[table].types;
	const union trace_cell *who = cells + (types[0] == 't');
	const char *stack = strchr(types, 's');

	return has_id(filter->pids, (int32_t)who[0].number) &&
	       has_id(filter->tids, (int32_t)who[1].number) &&
	       (!stack || passes_stack(copier, cells[stack - types].number));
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

static void copy_trace(struct copier *copier)
{
	const struct trace *from = &copier->from->trace;

	for (enum trace_table table = 0; table < TRACE_TABLES; table++) {
		bool has_sums = trace_layouts[table].key_columns;
		g_autoptr(GArray) rows =
			range_clip_events(range_of_filter(copier->filter), from, table);

		for (guint index = 0; index < rows->len; index++) {
			const union trace_cell *row =
				(void *)(rows->data +
					 (size_t)index * g_array_get_element_size(rows));

			if (has_sums || passes_event(copier, table, row))
				copy_trace_row(copier, table, row);
		}
		if (has_sums && from->tables[table]->len)
			recording_add_note(
				copier->to,
				"The sums of calls, lines and objects are those of the whole.");
	}
}

static void copy_samples(struct copier *copier)
{
	const struct filter *filter = copier->filter;
	const struct recording *from = copier->from;
	g_autofree uint32_t *threads = unset_ids(from->threads->len);
	g_autofree uint32_t *tag_sets = unset_ids(intern_table_end(&from->tag_sets));
	g_autofree uint32_t *tasks = unset_ids(intern_table_end(&from->tasks));
	g_autofree bool *wanted = g_new0(bool, from->threads->len);

	for (uint32_t id = 0; id < from->threads->len; id++)
		wanted[id] = passes_thread(filter, recording_thread(from, id));
	for (guint index = 0; index < from->samples->len; index++) {
		struct sample sample = *recording_sample(from, index);
		const struct tag_set *set = recording_tags(from, sample.tags);

		sample.count = range_clip_sample(range_of_filter(filter), from, &sample);
		if (!wanted[sample.thread] || !sample.count ||
		    !passes_stack(copier, sample.stack) || !passes_tags(filter, set))
			continue;
		if (threads[sample.thread] == UNSET)
			threads[sample.thread] = recording_add_thread(
				copier->to, recording_thread(from, sample.thread));
		sample.thread = threads[sample.thread];
		sample.stack = copy_stack(copier, sample.stack);
		if (tag_sets[sample.tags] == UNSET)
			tag_sets[sample.tags] =
				set ? recording_add_tags(copier->to, set->tags, set->count) : 0;
		sample.tags = tag_sets[sample.tags];
		if (tasks[sample.task] == UNSET)
			tasks[sample.task] =
				recording_add_task(copier->to, recording_task(from, sample.task));
		sample.task = tasks[sample.task];
		recording_append_sample(copier->to, &sample);
	}
}

static void copy(const struct filter *filter, const struct recording *from, struct recording *to,
		 bool merges)
{
	g_autofree uint8_t *found = match_stacks(filter, from);
	g_autofree uint32_t *frames = unset_ids(from->frames->len);
	g_autofree uint32_t *stacks = unset_ids(from->stacks->len);
	g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) from_sources = merges ? index_sources(from) : NULL;
	g_autoptr(GHashTable) to_sources = merges ? index_sources(to) : NULL;
	struct copier copier = { filter, from,	  to,	 merges,       found,	  frames,
				 stacks, pending, paths, from_sources, to_sources };
	struct timeline clipped;

	stacks[STACK_EMPTY] = STACK_EMPTY;
	copy_samples(&copier);
	timeline_init(&clipped);
	range_clip_timeline(range_of_filter(filter), &from->timeline, &clipped);
	copy_timeline(&copier, &clipped);
	timeline_clear(&clipped);
	copy_trace(&copier);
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
