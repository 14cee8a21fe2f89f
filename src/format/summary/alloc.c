/* The summary of allocations: bytes by own line or by stack, and then by operation. */
#include "format/output/describe.h"
#include "format/summary/advice.h"
#include "format/summary/entries.h"
#include "format/summary/summaries.h"
#include "format/summary_tables/summary_tables.h"
#include "recording/heap.h"
#include "recording/intern/keys.h"

#define OPERATIONS 5
#define OTHER_MEASURE_LINES 2
#define STACKS 8
#define STACK_FRAMES 4
#define NAME_COLUMNS_MIN 16
/* Less memory than this is not worth another run. */
#define NOTABLE_BYTES (16 << 20)

/* The heap rows of one line, stack or operation. */
struct blocks {
	int64_t bytes, count, oldest_age_ns;
	const struct heap_row *row; /* the one with the most bytes */
	int64_t row_bytes;
};

struct heap_summary {
	struct screen *screen;
	const struct recording *recording;
	const GArray *rows;
	enum heap_measure measure;
	struct weighted_stacks stacks; /* in that measure */
};

static const struct heap_row *row_at(const struct heap_summary *summary, guint index)
{
	return &g_array_index(summary->rows, struct heap_row, index);
}

static GArray *list_stacks(const GArray *rows, enum heap_measure measure, uint64_t *whole)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
	GArray *sums = g_array_new(false, true, sizeof(struct sample));

	for (guint index = 0; index < rows->len; index++) {
		const struct heap_row *row = &g_array_index(rows, struct heap_row, index);
		uint64_t bytes = MIN((uint64_t)MAX(heap_amount_of(row, measure).bytes, 0),
				     RECORDING_COUNT_MAX - *whole);

		if (!bytes)
			continue;

		guint number = key_number(numbers, GUINT_TO_POINTER(row->stack));

		if (number == sums->len)
			g_array_append_vals(sums, &(struct sample){ .stack = row->stack }, 1);
		g_array_index(sums, struct sample, number).count += bytes;
		*whole += bytes;
	}
	return sums;
}

static void add_blocks(struct blocks *blocks, const struct heap_row *row, enum heap_measure measure)
{
	struct heap_amount amount = heap_amount_of(row, measure);

	blocks->bytes = summary_sum(blocks->bytes, amount.bytes);
	blocks->count = summary_sum(blocks->count, amount.count);
	blocks->oldest_age_ns = MAX(blocks->oldest_age_ns, row->oldest_age_ns);
	if (amount.bytes > blocks->row_bytes) {
		blocks->row = row;
		blocks->row_bytes = amount.bytes;
	}
}

/* Groups the rows by a new string, or leaves out those for which it is NULL. The largest first. */
static GArray *group_rows(const struct heap_summary *summary,
			  char *(*key_of)(const struct heap_row *row, const void *context),
			  const void *context)
{
	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) groups = g_array_new(false, true, sizeof(struct blocks));

	for (guint index = 0; index < summary->rows->len; index++) {
		const struct heap_row *row = row_at(summary, index);
		char *key = heap_amount_of(row, summary->measure).bytes > 0 ? key_of(row, context)
									    : NULL;

		if (!key)
			continue;

		guint number = key_number_take(numbers, key);

		g_array_set_size(groups, MAX(groups->len, number + 1));
		add_blocks(&g_array_index(groups, struct blocks, number), row, summary->measure);
	}
	return summary_sorted(groups, offsetof(struct blocks, bytes));
}

static int64_t round_to_two_digits(int64_t count)
{
	int64_t unit = 1;

	while (count / unit >= 100)
		unit *= 10;
	return (count + unit / 2) / unit * unit;
}

/* "about 5,000 blocks, mean 2.9 KiB, oldest 12 s" */
static char *describe_blocks(const struct heap_summary *summary, const struct blocks *blocks)
{
	bool is_estimate = summary->recording->metadata.sample_bytes && blocks->count >= 10;
	g_autofree char *count = amount_counted(
		is_estimate ? round_to_two_digits(blocks->count) : blocks->count, "block");
	g_autofree char *size = heap_format_bytes(blocks->bytes / MAX(blocks->count, 1));
	g_autofree char *age = amount_duration(blocks->oldest_age_ns);
	GString *text = g_string_append(g_string_new(is_estimate ? "about " : ""), count);

	if (blocks->count > 1)
		g_string_append_printf(text, ", mean %s", size);
	if (summary->measure == HEAP_LIVE_BYTES)
		g_string_append_printf(text, blocks->count > 1 ? ", oldest %s" : ", %s old", age);
	return g_string_free(text, false);
}

/* An operation has its function's symbol, which may hold an address. */
static const char *plain_name_of_operation(const struct recording *recording,
					   const struct heap_row *row)
{
	for (uint32_t id = row->stack; id != STACK_EMPTY;
	     id = recording_stack(recording, id)->caller) {
		const struct frame *frame =
			recording_frame(recording, recording_stack(recording, id)->frame);

		if (g_str_equal(frame->name, row->name))
			return frame->plain_name;
	}
	return row->name;
}

static char *name_operation(const struct heap_row *given, const void *context)
{
	const struct recording *recording = context;
	struct heap_operation shown = heap_operation_of(
		recording, &(struct view){ .hide = recording->metadata.view.hide }, given);
	const struct heap_row *row = &(struct heap_row){
		.file = shown.file, .type = shown.type, .name = shown.name, .stack = given->stack
	};
	const char *name = plain_name_of_operation(recording, row);
	bool has_file = !g_str_equal(row->file, "-") && !strstr(name, row->file);

	if (g_str_equal(row->type, "startup"))
		return g_strdup("the interpreter's start-up");
	if (g_str_equal(row->type, "objnew"))
		return g_strconcat("new ", g_str_equal(name, "-") ? "objects" : name, NULL);
	return has_file ? g_strdup_printf("%s (%s)", name, row->file) : g_strdup(name);
}

struct line_rows {
	const struct heap_summary *summary;
	GHashTable *lines; /* stack -> struct own_line */
	const struct own_line *line;
};

static char *name_operation_of_line(const struct heap_row *row, const void *context)
{
	const struct line_rows *of = context;

	if (g_hash_table_lookup(of->lines, GUINT_TO_POINTER(row->stack)) != of->line)
		return NULL;
	return name_operation(row, of->summary->recording);
}

/* The blocks of a line, and what made most of them unless the entry has named that already. */
static char *describe_line(const struct line_rows *of)
{
	g_autoptr(GArray) operations = group_rows(of->summary, name_operation_of_line, of);
	const struct blocks *first = &g_array_index(operations, struct blocks, 0);
	const struct own_callee *callee = of->line->dearest_by_self;
	const char *name = plain_name_of_operation(of->summary->recording, first->row);
	bool is_new = g_str_equal(first->row->type, "objnew");
	struct blocks all = { 0 };

	for (guint index = 0; index < operations->len; index++) {
		const struct blocks *blocks = &g_array_index(operations, struct blocks, index);

		all.bytes = summary_sum(all.bytes, blocks->bytes);
		all.count = summary_sum(all.count, blocks->count);
		all.oldest_age_ns = MAX(all.oldest_age_ns, blocks->oldest_age_ns);
	}

	g_autofree char *blocks = describe_blocks(of->summary, &all);
	g_autofree char *base = g_path_get_basename(of->line->file ?: "");
	bool is_named = g_str_equal(first->row->file, base) ||
			(callee && g_str_equal(name, callee->frame->plain_name));

	g_autofree char *start = g_strconcat(blocks, is_new ? "; for new " : "; in ", NULL);
	int room = ENTRIES_DETAIL_COLUMNS - screen_width(start);

	if (2 * first->bytes < all.bytes || g_str_equal(name, "-") || (is_named && !is_new) ||
	    (callee && callee->frame->role == FRAME_IMPORTS) ||
	    room < MIN(screen_width(name), NAME_COLUMNS_MIN))
		return g_steal_pointer(&blocks);

	g_autofree char *cut = sections_function(name, room);

	return g_strconcat(start, cut, NULL);
}

static struct own_lines *count_lines(const struct weighted_stacks *stacks, GHashTable *by_stack)
{
	struct own_lines *lines = own_lines_new(stacks->recording);

	lines->merges_functions = true;
	for (guint index = 0; index < stacks->sums->len; index++) {
		const struct sample *sum = &g_array_index(stacks->sums, struct sample, index);

		g_hash_table_insert(by_stack, GUINT_TO_POINTER(sum->stack),
				    own_lines_add(lines, sum->stack, sum->count));
	}
	return lines;
}

static void write_lines(const struct heap_summary *summary, const struct own_lines *lines,
			GHashTable *by_stack)
{
	static const char *const headings[HEAP_MEASURES] = {
		"Own lines that allocated the most, with the library code beneath them",
		"Own lines whose memory was not freed, with the library code beneath them",
		"Own lines that held the most at the peak, with the library code beneath them",
	};
	g_autoptr(GPtrArray) hottest = own_lines_hottest(lines);

	for (guint index = 0; index < MIN(hottest->len, sections_row_limit(summary->screen));
	     index++) {
		const struct own_line *line = hottest->pdata[index];

		if (!entries_matters(index, line->self, summary->stacks.whole) ||
		    !entries_begin(summary->screen, index, SECTIONS_ENTRY_LINES,
				   headings[summary->measure]))
			break;

		g_autofree char *lead = sections_figures(&summary->stacks, line->self);
		g_autofree char *remark =
			describe_line(&(struct line_rows){ summary, by_stack, line });

		sections_own_line(summary->screen, summary->recording, lead, line, remark);
	}
}

struct stack_naming {
	const struct recording *recording;
	struct view view;
};

static char *name_stack(const struct heap_row *row, const void *context)
{
	const struct stack_naming *naming = context;

	return label_stack(&naming->view, naming->recording, row->stack, "\n");
}

static void write_stack(const struct heap_summary *summary, const struct view *view,
			const struct blocks *blocks)
{
	const struct recording *recording = summary->recording;
	struct screen *screen = summary->screen;
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	g_autofree char *lead = sections_figures(&summary->stacks, blocks->bytes);
	g_autofree char *remark = describe_blocks(summary, blocks);
	struct place place = { 0 };
	guint shown = 0;

	view_stack(view, recording, blocks->row->stack, ids);
	if (view->frames == VIEW_OWN)
		place = place_of_stack(recording, blocks->row->stack);
	if (!ids->len || (view->frames == VIEW_OWN && !place_is_own(place))) {
		g_autofree char *title =
			entries_outside(place, SCREEN_COLUMNS - screen_width(lead));

		ENTRIES_WRITE(screen, lead, title, NULL, remark);
		return;
	}
	for (guint index = ids->len; index-- && shown < STACK_FRAMES && screen_room(screen);) {
		const struct frame *frame =
			recording_frame(recording, g_array_index(ids, uint32_t, index));

		if (view->frames == VIEW_OWN && !frame->is_own)
			continue;

		g_autofree char *title = entries_line(frame, frame->line,
						      shown ? ENTRIES_DETAIL_COLUMNS - 5
							    : SCREEN_COLUMNS - screen_width(lead));
		g_autofree char *source = sections_source(recording, frame->path, frame->line);
		g_autofree char *call = entries_call(place.callee, NULL, ENTRIES_DETAIL_COLUMNS);

		if (shown++)
			screen_line(screen, "%*sfrom %s", SECTIONS_DETAIL_INDENT, "", title);
		else
			ENTRIES_WRITE(screen, lead, title, source, call, remark);
	}
}

static void write_stacks(const struct heap_summary *summary)
{
	static const char *const headings[HEAP_MEASURES] = {
		"Stacks that allocated the most",
		"Stacks whose memory was not freed",
		"Stacks that held the most at the peak",
	};
	const struct report_options *options = summary->screen->options;
	struct stack_naming naming = {
		summary->recording, { options->frames_given ? options->view.frames : VIEW_OWN }
	};
	g_autoptr(GArray) stacks = group_rows(summary, name_stack, &naming);

	for (guint index = 0; index < MIN(stacks->len, entries_limit(summary->screen, STACKS));
	     index++) {
		const struct blocks *blocks = &g_array_index(stacks, struct blocks, index);

		if (!entries_matters(index, blocks->bytes, summary->stacks.whole) ||
		    !entries_begin(summary->screen, index, SECTIONS_ENTRY_LINES + 1,
				   headings[summary->measure]))
			break;
		write_stack(summary, &naming.view, blocks);
	}
}

static void write_operations(const struct heap_summary *summary, guint limit)
{
	g_autoptr(GArray) operations = group_rows(summary, name_operation, summary->recording);

	for (guint index = 0; index < MIN(operations->len, limit); index++) {
		const struct blocks *blocks = &g_array_index(operations, struct blocks, index);

		if (!entries_matters(index, blocks->bytes, summary->stacks.whole) ||
		    !entries_begin(
			    summary->screen, index, 1,
			    "By the function that allocated, or the class of the new object"))
			break;

		g_autofree char *lead = sections_figures(&summary->stacks, blocks->bytes);
		g_autofree char *name = name_operation(blocks->row, summary->recording);
		g_autofree char *cut = sections_function(name, SCREEN_COLUMNS - screen_width(lead));

		screen_line(summary->screen, "%s%s", lead, cut);
	}
}

/* A line or two for a measure that was not asked for. */
static void write_other_measure(const struct heap_summary *summary, enum heap_measure measure)
{
	struct weighted_stacks stacks = { summary->recording };
	g_autoptr(GArray) sums = list_stacks(summary->rows, measure, &stacks.whole);

	stacks.sums = sums;

	g_autoptr(OwnLines) lines = sections_count_lines(&stacks);
	g_autoptr(GPtrArray) hottest = own_lines_hottest(lines);
	g_autofree char *size = heap_format_bytes((int64_t)stacks.whole);
	g_autofree char *heading = g_strdup_printf(
		measure == HEAP_PEAK_BYTES ? "Of the %s at the peak (--peak)"
					   : "Of the %s that was not freed (--live)",
		size);

	for (guint index = 0; index < MIN(hottest->len, OTHER_MEASURE_LINES); index++) {
		const struct own_line *line = hottest->pdata[index];

		if (describe_percent(line->self, stacks.whole) < 10 ||
		    !entries_begin(summary->screen, index, 1, heading))
			break;

		g_autofree char *lead = sections_figures(&stacks, line->self);
		g_autofree char *title =
			sections_line_title(line, SCREEN_COLUMNS - screen_width(lead));

		screen_line(summary->screen, "%s%s", lead, title);
	}
}

static void advise(struct advice *advice, const struct heap_summary *summary)
{
	const struct recording *recording = summary->recording;
	uint64_t distance = recording->metadata.sample_bytes, live = 0;

	g_array_unref(list_stacks(summary->rows, HEAP_LIVE_BYTES, &live));

	g_autofree char *size = heap_format_bytes((int64_t)live);
	const char *measure = summary->measure == HEAP_LIVE_BYTES   ? " --live"
			      : summary->measure == HEAP_PEAK_BYTES ? " --peak"
								    : "";
	g_autofree char *arguments = g_strdup_printf("alloc%s --sample-bytes 16K", measure);
	g_autofree char *finer = entries_with_shim(recording, arguments);

	if (distance > 64 << 10 && summary->stacks.whole < 50 * distance)
		advice_add(advice, finer, "So few bytes give only rough shares. To sample more:");
	if (summary->measure == HEAP_ALLOCATED_BYTES && live >= NOTABLE_BYTES &&
	    !recording_was_launched(recording))
		advice_add(advice, "alloc --live --inject",
			   "%s was not freed. To see whose it is:", size);
}

void summary_of_alloc(struct screen *screen, const struct recording *recording)
{
	struct heap_summary summary = { screen,
					recording,
					recording->trace.tables[TABLE_HEAP],
					heap_measure_of(recording),
					{ recording } };
	g_autoptr(GArray) sums = list_stacks(summary.rows, summary.measure, &summary.stacks.whole);
	g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
	g_autofree char *totals = describe_totals(recording);
	struct advice advice = {
		recording, "For whole stacks and block sizes, add -o alloc.html or --format text."
	};

	summary.stacks.sums = sums;
	sections_title(screen, recording, totals);

	g_autoptr(OwnLines) lines = count_lines(&summary.stacks, by_stack);
	bool is_mostly_outside = 2 * lines->outside > summary.stacks.whole;

	advise(&advice, &summary);
	screen->reserved = advice_lines(&advice);
	if (!summary.stacks.whole) {
		screen_heading(screen, summary.measure == HEAP_LIVE_BYTES
					       ? "Every block that was seen has been freed."
					       : "No allocation was seen.");
	} else if (screen->options->view.by_stack) {
		write_stacks(&summary);
	} else {
		/* Whichever explains more comes first. */
		if (is_mostly_outside)
			write_operations(&summary, lines->rows->len ? OPERATIONS : 3 * OPERATIONS);
		write_lines(&summary, lines, by_stack);
		if (!is_mostly_outside)
			write_operations(&summary, OPERATIONS);
		if (summary.measure == HEAP_ALLOCATED_BYTES) {
			write_other_measure(&summary, HEAP_PEAK_BYTES);
			write_other_measure(&summary, HEAP_LIVE_BYTES);
		}
		sections_calls(screen, &summary.stacks, lines);
	}
	advice_finish(&advice, screen);
}
