/* The parts of a trace's summary that are about collections and objects. */
#include "format/output/describe.h"
#include "format/summary/trace/parts.h"
#include "format/summary_tables/summary_tables.h"
#include "recording/intern/keys.h"
#include "recording/transform/range.h"
#include "runtime/runtime.h"

#define OWN_ENTRIES 5
#define CLASSES 8
#define LIBRARY_SITES 4
#define GENERATIONS_MAX 5
/* Collections that take this much of the time are worth looking into. */
#define GC_PERCENT_NOTABLE 5.0
#define OBJECTS_LEAD "%12s %10s  "
#define OBJECTS_LEAD_COLUMNS 25

/* In a language with a heap of object slots, `alloc` sees them only with --objects. */
static void suggest_alloc(struct trace_finding *finding, const struct recording *recording,
			  const char *purpose)
{
	bool has_slots = false;

	for (uint32_t id = 0; id < recording->frames->len && !has_slots; id++) {
		const struct runtime_type *type =
			runtime_type_of_frame(recording_frame(recording, id));

		has_slots = type && type->objects_caution;
	}
	finding->purpose = purpose;
	finding->arguments = entries_with_shim(recording, has_slots ? "alloc --objects" : "alloc");
}

static void write_generations(struct screen *screen, const struct recording *recording)
{
	g_autoptr(Table) table = summary_generations_new(recording);
	g_autoptr(GString) cell = g_string_new(NULL), line = g_string_new(NULL);
	static const int widths[] = { 12, 12, 11, 8, 8, 8, 8, 8 };
	size_t rows = table_row_count(table);
	/* If the generations do not fit, or there is only one, the row of all is enough. */
	size_t first = rows <= 2 || rows > GENERATIONS_MAX || screen_room(screen) < (int)rows + 3
			       ? rows - 1
			       : 0;

	if (!entries_begin(screen, 0, 2, "Pauses"))
		return;
	for (guint column = 0; column < table->columns->len; column++) {
		g_autofree char *name = g_ascii_strup(table->columns->pdata[column], -1);

		g_string_append_printf(line, "%*s", widths[column] + (column > 2), name);
	}
	screen_line(screen, "%s", line->str);
	for (size_t row = first; row < rows; row++) {
		g_string_truncate(line, 0);
		for (guint column = 0; column < table->columns->len; column++) {
			const struct cell *value = &table_row(table, row)[column];
			g_autofree char *number =
				value->type == CELL_INTEGER ? amount_number(value->integer) : NULL;

			cell_format(value, cell);
			g_string_append_printf(line, "%*s", widths[column] + (column > 2),
					       number
						       ?: cell->len ? cell->str
								    : "-");
		}
		screen_line(screen, "%s", line->str);
	}
}

static GArray *list_pauses(const GArray *collections, uint64_t *pause_ns, guint *processes)
{
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL),
			      numbers = g_hash_table_new(NULL, NULL);
	GArray *sums = g_array_new(false, true, sizeof(struct sample));

	for (guint index = 0; index < collections->len; index++) {
		const struct collection_row *row =
			&g_array_index(collections, struct collection_row, index);
		guint number = key_number(numbers, GUINT_TO_POINTER(row->stack));
		uint64_t count = MIN((uint64_t)row->pause_ns, RECORDING_COUNT_MAX - *pause_ns);

		if (number == sums->len)
			g_array_append_vals(sums, &(struct sample){ .stack = row->stack }, 1);
		g_array_index(sums, struct sample, number).count += count;
		*pause_ns += count;
		g_hash_table_add(pids, GINT_TO_POINTER(row->pid));
	}
	*processes = g_hash_table_size(pids);
	return sums;
}

struct trace_finding trace_collections(struct screen *screen, const struct recording *recording)
{
	const GArray *collections = recording->trace.tables[TABLE_COLLECTIONS];

	if (!collections->len) {
		screen_heading(screen, "The garbage collector did not run.");
		return (struct trace_finding){ g_strdup("Collections: none") };
	}

	struct weighted_stacks stacks = { recording };
	guint processes;
	g_autoptr(GArray) sums = list_pauses(collections, &stacks.whole, &processes);

	stacks.sums = sums;

	g_autoptr(OwnLines) lines = sections_count_lines(&stacks);
	g_autoptr(GPtrArray) hottest = own_lines_hottest(lines);
	const struct own_line *first = hottest->len ? hottest->pdata[0] : NULL;
	uint64_t elapsed_ns = range_length_ns(range_of_recording(recording)) * processes;
	g_autofree char *pause = amount_duration((int64_t)stacks.whole);
	g_autofree char *share = amount_share(MIN(stacks.whole, elapsed_ns), elapsed_ns);
	g_autofree char *whose =
		processes > 1 ? g_strdup_printf(" of %u processes", processes) : NULL;
	g_autofree char *heading = g_strdup_printf("Collections took %s, %s of the time%s%s", pause,
						   share, whose ?: "", first ? ". Set off by" : "");
	g_autofree char *location = first ? sections_location(first->file, first->line, 28) : NULL;
	struct trace_finding finding = { g_strdup_printf("Collections: %s, %s of the time%s%s",
							 pause, share, first ? ", most from " : "",
							 location ?: "") };

	if (first && screen_room(screen) >= 2 + SECTIONS_ENTRY_LINES)
		sections_own_lines(
			screen, &stacks, lines, heading,
			entries_limit(screen, 2 * lines->outside > stacks.whole ? 1 : OWN_ENTRIES));
	else
		entries_begin(screen, 0, 0, heading);
	write_generations(screen, recording);
	if (describe_percent(lines->outside, stacks.whole) >= 10)
		sections_functions(screen, &stacks, VIEW_OWN, "Set off outside own code",
				   entries_limit(screen, LIBRARY_SITES));
	if (describe_percent(stacks.whole, elapsed_ns) >= GC_PERCENT_NOTABLE)
		suggest_alloc(&finding, recording,
			      "Collections follow from allocations. To see who allocates");
	return finding;
}

/* The objects of one line. */
struct line_objects {
	struct site_row sum; /* with the class of which it created the most */
	int64_t of_class;
};

static GArray *sum_by_line(const struct recording *recording, bool own)
{
	g_autoptr(GArray) sites = summary_sorted(recording->trace.tables[TABLE_SITES],
						 offsetof(struct site_row, created));
	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct line_objects));

	for (guint index = 0; index < sites->len; index++) {
		const struct site_row *site = &g_array_index(sites, struct site_row, index);
		const struct frame *frame = site->frame == TRACE_UNKNOWN
						    ? NULL
						    : recording_frame(recording, site->frame);

		if (!frame || frame->is_own != own || frame->is_hidden || !site->created)
			continue;

		guint number = key_number_take(
			numbers, g_strdup_printf("%p %u", frame->file ?: frame->name, frame->line));

		if (number == lines->len)
			g_array_append_vals(
				lines,
				&(struct line_objects){ .sum = { site->class, site->frame } }, 1);

		struct line_objects *line = &g_array_index(lines, struct line_objects, number);

		line->sum.created = summary_sum(line->sum.created, site->created);
		line->sum.freed = summary_sum(line->sum.freed, site->freed);
		if (site->class == line->sum.class)
			line->of_class = summary_sum(line->of_class, site->created);
	}
	return summary_sorted(lines, offsetof(struct line_objects, sum.created));
}

/* Each of `rows` starts with a struct site_row. */
static int64_t sum_created(const GArray *rows)
{
	size_t size = g_array_get_element_size((GArray *)rows);
	int64_t created = 0;

	for (guint index = 0; index < rows->len; index++)
		created = summary_sum(created, G_STRUCT_MEMBER(int64_t, rows->data + index * size,
							       offsetof(struct site_row, created)));
	return created;
}

/* Writes the header of the columns before the first row. */
static char *begin_objects_row(struct screen *screen, guint index, const struct site_row *row)
{
	g_autofree char *created = amount_number(row->created);
	g_autofree char *alive = row->freed == TRACE_UNKNOWN || row->freed > row->created
					 ? g_strdup("-")
					 : amount_number(row->created - row->freed);

	if (!index)
		screen_line(screen, OBJECTS_LEAD, "CREATED", "ALIVE");
	return g_strdup_printf(OBJECTS_LEAD, created, alive);
}

static void write_object_lines(struct screen *screen, const struct recording *recording,
			       const GArray *lines, const char *heading, guint limit)
{
	int width = SCREEN_COLUMNS - OBJECTS_LEAD_COLUMNS;

	for (guint index = 0; index < MIN(lines->len, entries_limit(screen, limit)); index++) {
		const struct line_objects *line = &g_array_index(lines, struct line_objects, index);

		if (!entries_matters(index, line->sum.created, sum_created(lines)) ||
		    !entries_begin(screen, index, 4, heading))
			break;

		const struct frame *frame = recording_frame(recording, line->sum.frame);
		g_autofree char *lead = begin_objects_row(screen, index, &line->sum);
		g_autofree char *title = entries_line(frame, frame->line, width);
		g_autofree char *source =
			frame->is_own ? sections_source(recording, frame->path, frame->line) : NULL;
		g_autofree char *share = amount_share(line->of_class, line->sum.created);
		g_autofree char *class =
			g_strdup_printf("of class %s%s%s", line->sum.class,
					line->of_class < line->sum.created ? ", " : "",
					line->of_class < line->sum.created ? share : "");

		ENTRIES_WRITE(screen, lead, title, source, class);
	}
}

struct trace_finding trace_objects(struct screen *screen, const struct recording *recording)
{
	g_autoptr(GArray) unsorted = summary_sum_by_class(recording->trace.tables[TABLE_SITES]);
	g_autoptr(GArray) classes = summary_sorted(unsorted, offsetof(struct site_row, created));
	g_autoptr(GArray) own = sum_by_line(recording, true), other = sum_by_line(recording, false);
	int64_t all = sum_created(classes), by_own = sum_created(own);

	if (!all) {
		screen_heading(screen, "No objects were created.");
		return (struct trace_finding){ g_strdup("Objects:     none") };
	}

	const struct site_row *commonest = &g_array_index(classes, struct site_row, 0);
	g_autofree char *count = amount_number(commonest->created);
	g_autofree char *share = amount_share(by_own, all);
	g_autofree char *heading = g_strdup_printf("Own lines created %s of the objects", share);
	struct trace_finding finding = { g_strdup_printf(
		"Objects:     %s of %s; own lines created %s of all", count, commonest->class,
		share) };
	bool is_mostly_own = 2 * by_own >= all;

	/* A few objects of own code must not push the many others off the first screen. */
	write_object_lines(screen, recording, own, heading, is_mostly_own ? OWN_ENTRIES : 2);
	for (guint index = 0; index < MIN(classes->len, entries_limit(screen, CLASSES)) &&
			      entries_begin(screen, index, index ? 1 : 2, "All objects, by class");
	     index++) {
		const struct site_row *row = &g_array_index(classes, struct site_row, index);
		g_autofree char *lead = begin_objects_row(screen, index, row);

		screen_line(screen, "%s%s", lead, row->class);
	}
	if (describe_percent(all - by_own, all) >= 10 && screen->options->view.frames != VIEW_OWN)
		write_object_lines(screen, recording, other, "Created in libraries", LIBRARY_SITES);
	if (!is_mostly_own)
		suggest_alloc(&finding, recording,
			      "To see which own lines make the libraries allocate");
	return finding;
}
