#include "recording/transform/excerpts.h"

#include "recording/intern/keys.h"
#include "recording/pair.h"

/* A line is hot if it has this share of some total, with all that it calls. */
#define HOT_SHARE 0.002
#define HOT_LINES_MAX 2000
#define CONTEXT_LINES 10

struct line_range {
	int64_t first, last;
};

struct file_use {
	bool is_own;
	uint32_t last_line; /* that any frame has */
	GArray *kept; /* of struct line_range */
};

struct line_share {
	struct file_use *file;
	uint32_t line;
	double share;
};

/* A column of a trace's table, whose amounts belong to the stack or the frame in another. */
struct measure {
	enum trace_table table;
	uint16_t amount, owner; /* offsets in a row */
	bool is_by_frame;
};

#define BY_STACK(table, row, amount)                                                               \
	{                                                                                          \
		table, offsetof(struct row, amount), offsetof(struct row, stack)                   \
	}

static const struct measure measures[] = {
	BY_STACK(TABLE_COLLECTIONS, collection_row, pause_ns),
	BY_STACK(TABLE_SLICES, slice_row, length_ns),
	BY_STACK(TABLE_HEAP, heap_row, allocated_bytes),
	BY_STACK(TABLE_HEAP, heap_row, live_bytes),
	BY_STACK(TABLE_HEAP, heap_row, peak_bytes),
	{ TABLE_SITES, offsetof(struct site_row, created), offsetof(struct site_row, frame), true },
	{ TABLE_LINES, offsetof(struct line_row, total_ns), offsetof(struct line_row, frame),
	  true },
};

static void free_use(void *use)
{
	g_array_unref(((struct file_use *)use)->kept);
	g_free(use);
}

/* A new table of struct file_use, by path. */
static GHashTable *find_uses(const struct recording *recording)
{
	GHashTable *uses = g_hash_table_new_full(NULL, NULL, NULL, free_use);

	for (uint32_t id = 0; id < recording->frames->len; id++) {
		const struct frame *frame = recording_frame(recording, id);
		struct file_use *use = g_hash_table_lookup(uses, frame->path);

		if (!use) {
			use = g_new0(struct file_use, 1);
			use->kept = g_array_new(false, false, sizeof(struct line_range));
			g_hash_table_insert(uses, (void *)frame->path, use);
		}
		/* A narrow --own now should not stop a wider one later. */
		use->is_own |= frame->is_own || frame->origin == ORIGIN_USER;
		use->last_line = MAX(use->last_line, frame->line);
	}
	return uses;
}

/* The total is that of the busiest thread, or a crowd of idle ones would hide what it did. */
static void add_samples(const struct recording *recording, double *stacks)
{
	g_autofree uint64_t *threads = g_new0(uint64_t, recording->threads->len);
	uint64_t total = 1;

	for (guint index = 0; index < recording->samples->len; index++) {
		const struct sample *sample = recording_sample(recording, index);

		threads[sample->thread] += sample->count;
		total = MAX(total, threads[sample->thread]);
	}
	for (guint index = 0; index < recording->samples->len; index++)
		stacks[recording_sample(recording, index)->stack] +=
			(double)recording_sample(recording, index)->count / (double)total;
}

static void add_waits(const struct recording *recording, double *stacks)
{
	for (guint index = 0; index < recording->timeline.waits->len; index++) {
		const struct thread_wait *wait = timeline_wait(&recording->timeline, index);
		double share = (double)(wait->end_ns - wait->start_ns) /
			       (double)MAX(recording->metadata.duration_ns, 1);

		stacks[wait->stack] += share;
		stacks[wait->waker_stack] += share;
	}
}

static int64_t number_in(const struct trace *trace, enum trace_table table, guint row,
			 size_t offset)
{
	return trace_cells(trace, table, row)[offset / sizeof(union trace_cell)].number;
}

static void add_measure(const struct trace *trace, const struct measure *measure, double *shares)
{
	guint rows = trace->tables[measure->table]->len;
	double total = 1;

	for (guint row = 0; row < rows; row++)
		total += (double)MAX(number_in(trace, measure->table, row, measure->amount), 0);
	for (guint row = 0; row < rows; row++) {
		int64_t owner = number_in(trace, measure->table, row, measure->owner);

		if (owner != TRACE_UNKNOWN)
			shares[owner] +=
				(double)number_in(trace, measure->table, row, measure->amount) /
				total;
	}
}

/* Each frame's shares of all the totals, added up. The caller frees the array. */
static double *weigh_frames(const struct recording *recording)
{
	g_autofree double *stacks = g_new0(double, recording->stacks->len);
	double *frames = g_new0(double, recording->frames->len);

	add_samples(recording, stacks);
	add_waits(recording, stacks);
	for (const struct measure *each = measures; each < measures + G_N_ELEMENTS(measures);
	     each++)
		add_measure(&recording->trace, each, each->is_by_frame ? frames : stacks);
	/* A caller comes before its callees. */
	for (uint32_t id = recording->stacks->len - 1; id != STACK_EMPTY; id--) {
		const struct stack *stack = recording_stack(recording, id);

		stacks[stack->caller] += stacks[id];
		for (uint32_t frame = stack->frame + 1; frame--;
		     frame = recording_frame(recording, frame)->inlined_in)
			frames[frame] += stacks[id];
	}
	return frames;
}

static int compare_shares(const void *one, const void *other)
{
	double first = ((const struct line_share *)one)->share;
	double second = ((const struct line_share *)other)->share;

	return (first < second) - (first > second);
}

/* A new array of struct line_share for libraries' lines, the hottest first. */
static GArray *weigh_lines(const struct recording *recording, GHashTable *uses)
{
	g_autofree double *frames = weigh_frames(recording);
	g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL), positions = pair_table_new();
	GArray *lines = g_array_new(false, false, sizeof(struct line_share));

	for (uint32_t id = 0; id < recording->frames->len; id++) {
		const struct frame *frame = recording_frame(recording, id);
		struct line_share line = { g_hash_table_lookup(uses, frame->path), frame->line };

		if (!frame->path || !frame->line || line.file->is_own)
			continue;

		guint position =
			key_number(positions, pair_key(key_number(files, line.file), line.line));

		if (position == lines->len)
			g_array_append_val(lines, line);
		g_array_index(lines, struct line_share, position).share += frames[id];
	}
	g_array_sort(lines, compare_shares);
	return lines;
}

static void keep_around(struct file_use *use, int64_t line, int context)
{
	g_array_append_vals(use->kept, &(struct line_range){ line - context, line + context }, 1);
}

static void mark_hot_lines(const struct recording *recording, GHashTable *uses)
{
	g_autoptr(GArray) lines = weigh_lines(recording, uses);
	const struct trace *trace = &recording->trace;

	for (guint index = 0; index < MIN(lines->len, HOT_LINES_MAX); index++) {
		const struct line_share *line = &g_array_index(lines, struct line_share, index);

		if (line->share >= HOT_SHARE)
			keep_around(line->file, line->line, CONTEXT_LINES);
	}
	/* `trace --lines` lists each of these with its text. */
	for (guint index = 0; index < trace->tables[TABLE_LINES]->len; index++) {
		const struct frame *frame = recording_frame(
			recording, TRACE_ROW(trace, TABLE_LINES, line_row, index)->frame);

		keep_around(g_hash_table_lookup(uses, frame->path), frame->line, 0);
	}
}

/* The length of the line that `text` starts with, and of its newline if it has one. */
static size_t line_bytes(const char *text)
{
	size_t length = strcspn(text, "\n");

	return length + (text[length] == '\n');
}

static int compare_ranges(const void *one, const void *other)
{
	int64_t first = ((const struct line_range *)one)->first;
	int64_t second = ((const struct line_range *)other)->first;

	return (first > second) - (first < second);
}

/* The text ends with the last line that is kept or that a frame has. */
static char *cut_text(const char *text, const struct file_use *use)
{
	const struct line_range *ranges = (const void *)use->kept->data;
	GString *result = g_string_new(NULL);
	guint next = 0;

	g_array_sort(use->kept, compare_ranges);
	for (int64_t line = 1; *text; line++, text += line_bytes(text)) {
		while (next < use->kept->len && ranges[next].last < line)
			next++;
		if (next < use->kept->len && ranges[next].first <= line)
			g_string_append_len(result, text, (gssize)line_bytes(text));
		else if (line <= use->last_line)
			g_string_append_c(result, '\n');
		else
			break;
	}
	return g_string_free(result, false);
}

static void clear_source(void *source)
{
	g_free(((struct source *)source)->text);
}

/* Without `uses`, every file is kept whole. */
static GArray *copy_sources(const struct recording *recording, guint first, GHashTable *uses)
{
	GArray *sources = g_array_new(false, false, sizeof(struct source));

	g_array_set_clear_func(sources, clear_source);
	for (guint index = first; index < recording->sources->len; index++) {
		struct source source = g_array_index(recording->sources, struct source, index);
		const struct file_use *use = uses ? g_hash_table_lookup(uses, source.path) : NULL;
		const char *whole = source.text;

		if (!uses || (use && use->is_own))
			source.text = g_strdup(whole);
		else
			source.text = use ? cut_text(whole, use) : g_strdup("");
		source.is_partial |= !g_str_equal(source.text, whole);
		g_array_append_val(sources, source);
	}
	return sources;
}

GArray *excerpts_choose(const struct recording *recording, bool keeps_all)
{
	g_autoptr(GHashTable) uses =
		keeps_all || !recording->sources->len ? NULL : find_uses(recording);

	if (uses)
		mark_hot_lines(recording, uses);
	return copy_sources(recording, 0, uses);
}

GArray *excerpts_choose_quickly(const struct recording *recording, guint first, bool keeps_all)
{
	g_autoptr(GHashTable) uses =
		keeps_all || first == recording->sources->len ? NULL : find_uses(recording);

	return copy_sources(recording, first, uses);
}

void excerpts_note_missing(struct recording *recording, bool wants_all)
{
	g_autoptr(GHashTable) uses = find_uses(recording);
	const char *example = NULL;
	guint count = 0;

	for (guint index = 0; index < recording->sources->len; index++) {
		const struct source *source =
			&g_array_index(recording->sources, struct source, index);
		const struct file_use *use = g_hash_table_lookup(uses, source->path);

		if (source->is_partial && use && (wants_all || use->is_own)) {
			example = example ?: source->path;
			count++;
		}
	}
	if (!count)
		return;

	g_autofree char *others =
		g_strdup_printf(" and %u other file%s", count - 1, count == 2 ? "" : "s");
	g_autofree char *note = g_strdup_printf(
		"Only the hot lines of %s%s were recorded, as for any library. For the rest, "
		"record again with %s.",
		example, count > 1 ? others : "", wants_all ? "--all-source" : "this --own");

	recording_add_note(recording, note);
}

void excerpts_join(struct source *source, const struct source *other)
{
	if (!source->is_partial)
		return;

	GString *joined = g_string_new(NULL);

	for (const char *one = source->text, *two = other->text; *one || *two;
	     one += line_bytes(one), two += line_bytes(two)) {
		const char *line = *one && (*one != '\n' || !*two) ? one : two;

		g_string_append_len(joined, line, (gssize)line_bytes(line));
	}
	g_free(source->text);
	source->text = g_string_free(joined, false);
	source->is_partial = other->is_partial;
}
