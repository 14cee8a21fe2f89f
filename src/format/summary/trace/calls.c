/* The parts of a trace's summary that are about calls and lines. */
#include "format/output/describe.h"
#include "format/summary/trace/parts.h"
#include "format/summary_tables/own_costs.h"
#include "format/summary_tables/slow_calls.h"
#include "format/summary_tables/summary_tables.h"
#include "recording/text/shell_words.h"
#include "recording/transform/sums.h"

#define SLOW_FUNCTIONS 5
#define SLOW_OUTSIDE 3
#define OWN_ENTRIES 6
#define TREE_ROWS 10
#define TABLE_ROWS 5
#define ROW_PERCENT_MIN 1.0
#define CALL_PERCENT_WHOLE 80
#define SLOW_LEAD "%7s %8s %8s  "
#define SLOW_LEAD_COLUMNS 27
#define TABLE_LEAD "%12s %8s %8s  "
#define TABLE_LEAD_COLUMNS 32

void trace_suggest_lines(struct trace_finding *finding, const struct recording *recording,
			 const struct frame *frame)
{
	if (recording_traces(recording, TRACED_LINES) || !frame->file)
		return;

	g_autofree char *name = g_path_get_basename(frame->file);

	/* The name is the target's, and must be neither a glob nor one with escaped characters. */
	if (strpbrk(name, "*?[\\") || *name == '<')
		return;

	g_autoptr(GString) arguments = g_string_new("trace --lines --only");

	shell_words_append(arguments, name);
	finding->purpose = "To see which line takes the time";
	finding->arguments = entries_with_shim(recording, arguments->str);
}

static char *format_slow_lead(const struct slow_function *function)
{
	g_autofree char *count = amount_number(function->calls->len);
	g_autofree char *typical = amount_duration(slow_function_typical_ns(function));
	g_autofree char *worst = amount_duration(slow_function_worst(function)->length_ns);

	return g_strdup_printf(SLOW_LEAD, count, typical, worst);
}

/* The own function, other than a block of this one, that the worst call came from. */
static char *describe_caller(const struct recording *recording,
			     const struct slow_function *function, int width)
{
	for (uint32_t id = slow_function_worst(function)->stack; id != STACK_EMPTY;
	     id = recording_stack(recording, id)->caller) {
		const struct frame *frame =
			recording_frame(recording, recording_stack(recording, id)->frame);

		if (frame->is_own && !frame->is_hidden && frame != function->place.frame) {
			g_autofree char *name = entries_function(frame, width - 5);

			return g_strconcat("from ", name, NULL);
		}
	}
	return NULL;
}

/* "3 calls, typically 1.14 s, at worst 1.26 s" */
static char *describe_durations(const struct slow_function *function)
{
	g_autofree char *count = amount_counted(function->calls->len, "call");
	g_autofree char *typical = amount_duration(slow_function_typical_ns(function));
	g_autofree char *worst = amount_duration(slow_function_worst(function)->length_ns);

	return function->calls->len == 1
		       ? g_strdup_printf("%s of %s", count, worst)
		       : g_strdup_printf("%s, typically %s, at worst %s", count, typical, worst);
}

static char *describe_slow_calls(const struct recording *recording,
				 const struct slow_function *function)
{
	int64_t all = function->place.callee
			      ? 0
			      : own_costs_count_calls(recording, function->place.frame, NULL);
	g_autofree char *durations = describe_durations(function);
	g_autofree char *faster = amount_number(MAX(all - function->calls->len, 0));
	g_autofree char *unfinished = amount_number(function->unfinished);
	GString *text = g_string_new(durations);

	if (function->unfinished)
		g_string_append_printf(text, "; %s unfinished", unfinished);
	if (all >= 2 * (int64_t)function->calls->len)
		g_string_append_printf(text, "; %s faster", faster);
	return g_string_free(text, false);
}

/* Why the entry's time is less than that of its calls. */
static char *describe_inner_calls(const struct slow_function *function)
{
	int64_t inner_ns = function->length_ns - function->charged_ns;
	g_autofree char *inner = amount_duration(inner_ns);

	return 10 * inner_ns >= function->length_ns && inner_ns
		       ? g_strdup_printf("not counting %s in slow calls of other own functions",
					 inner)
		       : NULL;
}

static void write_slow_function(struct screen *screen, const struct recording *recording,
				const struct slow_function *function)
{
	int width = ENTRIES_DETAIL_COLUMNS;
	struct place cause = slow_function_has_cause(function) ? function->cause : function->place;
	bool is_deeper = cause.frame != function->place.frame;
	g_autofree char *time = amount_duration(function->charged_ns);
	g_autofree char *lead = g_strdup_printf("%*s  ", SECTIONS_DETAIL_INDENT - 2, time);
	g_autofree char *title = entries_function(function->place.frame, width);
	g_autofree char *share = g_strdup_printf("%.0f%% of the time", function->cause_percent);
	g_autofree char *name = entries_function(cause.frame, width - (int)strlen("100% in "));
	g_autofree char *inner = g_strdup_printf("%.0f%% in %s", function->cause_percent, name);
	g_autofree char *call =
		entries_call(cause.callee,
			     slow_function_has_cause(function) && !is_deeper ? share : NULL, width);
	g_autofree char *caller = describe_caller(recording, function, width);
	g_autofree char *calls = describe_slow_calls(recording, function);
	g_autofree char *left_out = describe_inner_calls(function);

	ENTRIES_WRITE(screen, lead, title, NULL, calls, left_out, is_deeper ? inner : NULL, call,
		      caller);
}

static void write_slow_outside(struct screen *screen, const struct slow_function *functions,
			       guint count, bool is_all)
{
	const char *heading = is_all ? "Slow calls, none of them in own code"
				     : "Slow calls outside own code, such as idle threads' waits";

	for (guint index = 0;
	     index < MIN(count, entries_limit(screen, is_all ? 12 : SLOW_OUTSIDE)) &&
	     entries_begin(screen, index, index ? 1 : 2, heading);
	     index++) {
		g_autofree char *lead = format_slow_lead(&functions[index]);
		g_autofree char *name =
			entries_outside(functions[index].place, SCREEN_COLUMNS - SLOW_LEAD_COLUMNS);

		if (!index)
			screen_line(screen, SLOW_LEAD, "CALLS", "TYPICAL", "WORST");
		screen_line(screen, "%s%s", lead, name);
	}
}

static char *answer_slow_calls(const struct slow_function *function)
{
	g_autofree char *count = amount_counted(function->calls->len, "call");
	g_autofree char *worst = amount_duration(slow_function_worst(function)->length_ns);
	g_autofree char *start = g_strdup_printf("Slow calls:  %s of %s%s in ", count,
						 function->calls->len > 1 ? "up to " : "", worst);
	int width = SCREEN_COLUMNS - screen_width(start);
	g_autofree char *name = place_is_own(function->place)
					? entries_function(function->place.frame, width)
					: entries_outside(function->place, width);

	return g_strconcat(start, name, NULL);
}

struct trace_finding trace_slow_calls(struct screen *screen, const struct recording *recording)
{
	g_autoptr(GArray) all = slow_functions_new(recording);
	const struct slow_function *functions = (const void *)all->data;
	g_autofree char *minimum = amount_duration((int64_t)recording->metadata.min_slice_ns);
	g_autofree char *heading = g_strdup_printf(
		"Calls of %s or more, by the own function that took the time", minimum);
	struct trace_finding finding = { 0 };
	guint own = 0, shown = 0;

	if (!all->len) {
		screen_heading(screen, "No call took %s or more.", minimum);
		return (struct trace_finding){ g_strdup("Slow calls:  none") };
	}
	while (own < all->len && place_is_own(functions[own].place))
		own++;
	/* One line is for saying what was left out. */
	screen->reserved++;
	for (; shown < MIN(own, entries_limit(screen, SLOW_FUNCTIONS)) &&
	       entries_begin(screen, shown, shown ? 5 : 2, heading);
	     shown++) {
		write_slow_function(screen, recording, &functions[shown]);
	}
	screen->reserved--;
	if (shown && shown < own) {
		g_autofree char *more = amount_counted(own - shown, "more own function");

		screen_line(screen, "%*sand %s", SECTIONS_DETAIL_INDENT, "", more);
	}
	write_slow_outside(screen, functions + own, all->len - own, !own);
	finding.answer = answer_slow_calls(functions);
	if (own)
		trace_suggest_lines(&finding, recording,
				    functions->cause.frame ?: functions->place.frame);
	return finding;
}

/* "50,000 calls, 7.2 us each", or nothing for a single one. */
static char *describe_repeats(int64_t count, const char *noun, int64_t total_ns)
{
	g_autofree char *counted = amount_counted(count, noun);
	g_autofree char *each = amount_duration(total_ns / MAX(count, 1));

	return count > 1 ? g_strdup_printf("%s, %s each", counted, each) : g_strdup("");
}

/* A line's calls are not counted, and only the least that they took is known. */
static char *describe_callee(const struct recording *recording, const struct own_cost *cost)
{
	if (!cost->callee || cost->line)
		return entries_call(cost->callee, NULL, ENTRIES_DETAIL_COLUMNS);

	int64_t calls = own_costs_count_calls(recording, cost->callee, cost->function);
	double percent = describe_percent(cost->callee_ns, cost->self_ns);
	g_autofree char *counted = amount_counted(calls, "call");
	g_autoptr(GString) remark =
		g_string_new(calls > 1 && cost->callee->role != FRAME_IMPORTS ? counted : "");

	if (percent < CALL_PERCENT_WHOLE)
		g_string_append_printf(remark, "%s%.0f%% of it", remark->len ? ", " : "", percent);
	return entries_call(cost->callee, remark->str, ENTRIES_DETAIL_COLUMNS);
}

static uint32_t line_of_cost(const struct recording *recording, const struct own_cost *cost)
{
	return cost->line ? recording_frame(recording, cost->line->frame)->line : 0;
}

/* "(on line 14 or 15)", for the time of a function that no line got. */
static char *describe_candidates(const struct own_cost *cost)
{
	const uint32_t *lines = cost->candidates;

	if (!lines[0])
		return g_strdup("(which of its lines is not known)");

	GString *text = g_string_new("(on line ");

	for (guint index = 0; index < OWN_COST_CANDIDATES && lines[index]; index++) {
		bool is_last = index + 1 == OWN_COST_CANDIDATES || !lines[index + 1];

		if (index)
			g_string_append(text, is_last ? " or " : ", ");
		g_string_append_printf(text, "%u", lines[index]);
	}
	return g_string_free(g_string_append_c(text, ')'), false);
}

static void write_cost(struct screen *screen, const struct weighted_stacks *stacks,
		       const struct own_cost *cost)
{
	const struct recording *recording = stacks->recording;
	g_autofree char *lead = sections_figures(stacks, cost->self_ns);
	int width = SCREEN_COLUMNS - screen_width(lead);
	uint32_t line = line_of_cost(recording, cost);
	g_autofree char *name = entries_line(cost->function, line, width);
	g_autofree char *source = sections_source(recording, cost->function->path, line);
	g_autofree char *repeats =
		cost->line
			? describe_repeats(cost->line->hits, "hit", cost->self_ns)
			: describe_repeats(own_costs_count_calls(recording, cost->function, NULL),
					   "call", cost->self_ns);
	g_autofree char *call = describe_callee(recording, cost);
	bool lacks_line = !line && recording_traces(recording, TRACED_LINES);
	g_autofree char *candidates = lacks_line ? describe_candidates(cost) : NULL;
	bool fits = *repeats && screen_width(name) + 2 + screen_width(repeats) <= width;
	g_autofree char *title = fits ? g_strconcat(name, ": ", repeats, NULL) : g_strdup(name);

	ENTRIES_WRITE(screen, lead, title, source, fits ? NULL : repeats, call, candidates);
}

static void write_costs(struct screen *screen, const struct weighted_stacks *stacks,
			const GArray *costs)
{
	const char *heading =
		recording_traces(stacks->recording, TRACED_LINES)
			? "Hottest own lines, with the library calls that they make"
			: "Hottest own functions, with the library calls that they make";

	for (guint index = 0; index < MIN(costs->len, entries_limit(screen, OWN_ENTRIES));
	     index++) {
		const struct own_cost *cost = &g_array_index(costs, struct own_cost, index);

		if (!entries_matters(index, cost->self_ns, stacks->whole) ||
		    !entries_begin(screen, index, index ? 4 : 1, heading))
			break;
		write_cost(screen, stacks, cost);
	}
}

static void write_table_row(struct screen *screen, int64_t count, int64_t time_ns, const char *name)
{
	g_autofree char *number = amount_number(count);
	g_autofree char *time = amount_duration(time_ns);
	g_autofree char *each = count ? amount_duration(time_ns / count) : g_strdup("-");

	screen_line(screen, TABLE_LEAD "%s", number, time, each, name);
}

/* The functions with the most self time, whoever's they are. */
static void write_all_functions(struct screen *screen, const struct recording *recording,
				guint limit)
{
	g_autoptr(GArray) rows = summary_sorted(recording->trace.tables[TABLE_CALLS],
						offsetof(struct call_row, self_ns));

	for (guint index = 0, shown = 0; index < rows->len && shown < limit; index++) {
		const struct call_row *row = &g_array_index(rows, struct call_row, index);
		const struct frame *frame = recording_frame(recording, row->frame);

		if (frame->is_hidden)
			continue;
		if (!entries_begin(screen, shown, shown ? 1 : 4,
				   "All functions, by the time in each alone"))
			break;
		if (!shown++)
			screen_line(screen, TABLE_LEAD, "CALLS", "SELF", "EACH");

		g_autofree char *name =
			entries_function(frame, SCREEN_COLUMNS - TABLE_LEAD_COLUMNS);

		write_table_row(screen, row->calls, row->self_ns, name);
	}
}

static void write_whole_lines(struct screen *screen, const struct recording *recording,
			      bool own_only, guint limit)
{
	g_autoptr(GArray) rows = summary_sorted(recording->trace.tables[TABLE_LINES],
						offsetof(struct line_row, total_ns));
	const char *heading = own_only ? "Own lines, by their time with all that they call"
				       : "Lines, by their time with all that they call";

	for (guint index = 0, shown = 0; index < rows->len && shown < limit; index++) {
		const struct line_row *row = &g_array_index(rows, struct line_row, index);
		const struct frame *frame = recording_frame(recording, row->frame);

		if (frame->is_hidden || (own_only && !frame->is_own))
			continue;
		if (!entries_begin(screen, shown, shown ? 1 : 3, heading))
			break;
		if (!shown++)
			screen_line(screen, TABLE_LEAD, "HITS", "TOTAL", "EACH");

		g_autofree char *base = g_path_get_basename(frame_plain_file(frame) ?: "");
		g_autofree char *location = sections_location(base, frame->line, 28);
		g_autofree char *source = sections_source(recording, frame->path, frame->line);
		g_autofree char *name = g_strjoin("  ", location, source, NULL);

		write_table_row(screen, row->hits, row->total_ns, name);
	}
}

static void write_outside(struct screen *screen, const struct recording *recording, uint64_t own_ns)
{
	uint64_t outside_ns = recording->reported - own_ns;
	g_autofree char *own = amount_duration((int64_t)own_ns);
	g_autofree char *outside = amount_duration((int64_t)outside_ns);

	if (describe_percent(outside_ns, recording->reported) >= ROW_PERCENT_MIN &&
	    screen_room(screen))
		screen_line(screen,
			    "  Shares are of the %s under own code; %s more was outside it.", own,
			    outside);
}

static char *answer_time(const struct weighted_stacks *stacks, const struct own_cost *cost)
{
	g_autofree char *time = amount_duration(cost->self_ns);
	g_autofree char *start =
		g_strdup_printf("Most time:   %s %s ", time, cost->line ? "at" : "in");
	g_autofree char *name = entries_line(cost->function, line_of_cost(stacks->recording, cost),
					     SCREEN_COLUMNS - screen_width(start));

	return g_strconcat(start, name, NULL);
}

static struct trace_finding write_without_own_code(struct screen *screen,
						   const struct recording *recording)
{
	if (!recording->reported) {
		screen_heading(screen, "No traced code ran.");
		return (struct trace_finding){ g_strdup("Most time:   no traced code ran") };
	}
	screen_heading(screen, "No own code ran. --own PATH says which code is yours.");
	write_all_functions(screen, recording, entries_limit(screen, 3 * TABLE_ROWS));
	write_whole_lines(screen, recording, false, entries_limit(screen, 3 * TABLE_ROWS));
	return (struct trace_finding){ g_strdup("Most time:   no own code ran") };
}

struct trace_finding trace_time(struct screen *screen, const struct recording *recording)
{
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_ALL_THREADS });
	g_autoptr(GArray) costs = own_costs_new(recording, sums, sections_source);
	/* Times are wall time, so a server's idle threads would dwarf everything else. */
	struct weighted_stacks stacks = { recording, sums, 0 };

	for (guint index = 0; index < costs->len; index++)
		stacks.whole += g_array_index(costs, struct own_cost, index).self_ns;
	if (!stacks.whole)
		return write_without_own_code(screen, recording);

	const struct own_cost *hottest = &g_array_index(costs, struct own_cost, 0);
	struct trace_finding finding = { answer_time(&stacks, hottest) };

	screen->reserved++;
	write_costs(screen, &stacks, costs);
	screen->reserved--;
	write_outside(screen, recording, stacks.whole);
	if (recording_traces(recording, TRACED_LINES))
		write_whole_lines(screen, recording, true, entries_limit(screen, 2 * TABLE_ROWS));
	else
		sections_call_tree(screen, &stacks, VIEW_OWN, "Own calls", TREE_ROWS);
	if (screen->options->view.frames != VIEW_OWN)
		write_all_functions(screen, recording, entries_limit(screen, TABLE_ROWS));
	trace_suggest_lines(&finding, recording, hottest->function);
	return finding;
}
