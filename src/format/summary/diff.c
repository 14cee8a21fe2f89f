/* The summary of a comparison: what the whole did, and then what grew and what shrank. */
#include <math.h>

#include "format/output/describe.h"
#include "format/summary/entries.h"
#include "format/summary/summaries.h"
#include "format/summary_tables/own_changes.h"
#include "recording/transform/range.h"

#define ENTRIES 5
#define SAME_PERCENT 3.0
#define SAMPLES_MIN 500

static bool is_cpu_time(const struct recording *recording)
{
	return recording_counts_samples(recording) && recording->metadata.period_ns;
}

static double length_in_seconds(const struct recording *recording)
{
	return recording->metadata.duration_ns
		       ? (double)range_length_ns(range_of_recording(recording)) / 1e9
		       : 0;
}

static bool is_whole_run(const struct recording *recording)
{
	const struct metadata *metadata = &recording->metadata;

	return metadata->whole_run && !metadata->from_ns && !metadata->to_ns;
}

/* Memory that is held is a level, which does not depend on the length of a capture. */
static bool is_level(const struct recording *recording)
{
	return recording_unit(recording).kind == UNIT_LIVE_BYTES ||
	       recording_unit(recording).kind == UNIT_PEAK_BYTES;
}

/* "38% more", "2.4 times as much", "about as much" */
static char *describe_ratio(double ratio, bool is_countable)
{
	const char *much = is_countable ? "many" : "much";

	if (fabs(ratio - 1) * 100 < SAME_PERCENT)
		return g_strdup_printf("about as %s", much);
	if (ratio >= 2)
		return g_strdup_printf("%.1f times as %s", ratio, much);
	return g_strdup_printf("%.0f%% %s", MIN(fabs(ratio - 1) * 100, 99),
			       ratio > 1      ? "more"
			       : is_countable ? "fewer"
					      : "less");
}

/* Captures of a running program differ in length, so those are compared by the second. */
static char *describe_whole(const struct comparison *comparison)
{
	const struct recording *before = comparison->recordings[SIDE_BEFORE];
	const struct recording *after = comparison->recordings[SIDE_AFTER];
	bool is_time = is_cpu_time(before) && is_cpu_time(after);
	bool is_rate = !comparison->absolute && length_in_seconds(before) > 0 &&
		       length_in_seconds(after) > 0;
	bool is_countable = !is_time && recording_unit(before).scale == SCALE_OTHER;
	struct comparison scaled = *comparison;
	uint64_t counts[SIDES];
	g_autoptr(GPtrArray) amounts = g_ptr_array_new_with_free_func(g_free);

	scaled.absolute = true;
	for (enum side side = 0; side < SIDES; side++) {
		const struct recording *recording = comparison->recordings[side];
		double *scale = &scaled.percent_per_count[side];

		counts[side] = recording->reported;
		*scale = (is_time ? (double)recording->metadata.period_ns : 1) /
			 (is_rate ? length_in_seconds(recording) : 1);

		uint64_t amount = (uint64_t)MIN(round(*scale * (double)counts[side]), 0x1p62);

		g_ptr_array_add(amounts, is_time	? amount_duration((int64_t)amount)
					 : is_countable ? amount_number(amount)
							: describe_amount(recording, amount));
	}
	if (!comparison->absolute && !is_rate && is_countable)
		return g_strdup("The files do not say how long the program ran, so only shares can "
				"be compared.");

	struct change change = comparison_change(&scaled, counts);
	double ratio = change.percents[SIDE_AFTER] / change.percents[SIDE_BEFORE];
	g_autofree char *words = describe_ratio(ratio, is_countable);
	bool is_allocated = recording_unit(before).kind == UNIT_ALLOCATED_BYTES;
	g_autofree char *subject = is_time	  ? g_strdup("CPU time")
				   : is_allocated ? g_strdup("memory")
						  : amount_subject(recording_unit(before));
	const char *verb = is_allocated			      ? "allocated"
			   : is_countable || is_level(before) ? "had"
							      : "used";
	bool may_be_noise = change.is_noise && fabs(ratio - 1) * 100 >= SAME_PERCENT;

	return g_strdup_printf("The program %s %s %s%s (%s -> %s)%s.", verb, words, subject,
			       is_rate ? " per second" : "", (char *)amounts->pdata[SIDE_BEFORE],
			       (char *)amounts->pdata[SIDE_AFTER],
			       may_be_noise ? ", perhaps noise" : "");
}

/* A change of so many percentage points, as an amount of the earlier recording's. */
static char *format_points(const struct comparison *comparison, double points)
{
	const struct recording *before = comparison->recordings[SIDE_BEFORE];
	uint64_t count = (uint64_t)MIN(
		round(fabs(points) / comparison->percent_per_count[SIDE_BEFORE]), 0x1p62);

	if (!comparison->absolute)
		return g_strdup_printf("%.1f%%", fabs(points));
	if (!count || (recording_unit(before).scale == SCALE_OTHER && !is_cpu_time(before)))
		return amount_number(count);
	return sections_amount(before, count);
}

static char *name_row(const struct comparison *comparison, const struct own_change *row, int width)
{
	/* A trace's frames have the first lines of their functions. */
	bool has_line = !recording_is(comparison->recordings[row->side], RECORDING_TRACE);

	if (row->package)
		return g_strdup_printf("%s, outside own code", row->package);

	struct frame frame = *row->function;

	frame.file = row->location.file ?: frame.file;
	frame.line = row->location.line;
	return entries_line(&frame, has_line ? frame.line : 0, width);
}

static void write_row(struct screen *screen, const struct comparison *comparison,
		      const struct own_change *row)
{
	const struct recording *recording = comparison->recordings[row->side];
	const struct change *change = &row->change;
	g_autofree char *size = format_points(comparison, change->points);
	g_autofree char *signed_size =
		comparison->absolute ? g_strconcat(change->points < 0 ? "-" : "+", size, NULL)
				     : g_strdup_printf("%+.1f pt", change->points);
	g_autofree char *lead = g_strdup_printf("%9s ", signed_size);
	g_autofree char *title = name_row(comparison, row, SCREEN_COLUMNS - screen_width(lead));
	g_autofree char *before = format_points(comparison, change->percents[SIDE_BEFORE]);
	g_autofree char *after = format_points(comparison, change->percents[SIDE_AFTER]);
	g_autofree char *source =
		row->package || recording_is(recording, RECORDING_TRACE)
			? NULL
			: sections_source(recording, row->location.path, row->location.line);
	g_autofree char *call = entries_call(row->callee, NULL, ENTRIES_DETAIL_COLUMNS);
	g_autofree char *amounts = g_strdup_printf("%s before, %s after",
						   change->counts[SIDE_BEFORE] ? before : "none",
						   change->counts[SIDE_AFTER] ? after : "none");

	ENTRIES_WRITE(screen, lead, title, source, call, amounts);
}

static guint count_rows(const GArray *rows, enum side side)
{
	guint count = 0;

	for (guint index = 0; index < rows->len; index++)
		count += g_array_index(rows, struct own_change, index).side == side;
	return count;
}

/* The rows that are larger on `side`. */
static void write_rows(struct screen *screen, const struct comparison *comparison,
		       const GArray *rows, enum side side)
{
	const char *where = recording_is(comparison->recordings[side], RECORDING_TRACE) ? ""
			    : side == SIDE_AFTER ? ", each at the line that changed most"
						 : ", each at the old line that changed most";
	g_autofree char *heading =
		g_strdup_printf("Functions whose %s %s%s", comparison->absolute ? "cost" : "share",
				side == SIDE_AFTER ? "grew" : "shrank", where);
	guint shown = 0, count = count_rows(rows, side);

	screen->reserved++;
	for (guint index = 0; index < rows->len && shown < entries_limit(screen, ENTRIES);
	     index++) {
		const struct own_change *row = &g_array_index(rows, struct own_change, index);

		if (row->side != side)
			continue;
		if (!entries_begin(screen, shown, SECTIONS_ENTRY_LINES, heading))
			break;
		write_row(screen, comparison, row);
		shown++;
	}
	screen->reserved--;
	if (shown && shown < count)
		screen_line(screen, "%*sand %u more, by less", SECTIONS_DETAIL_INDENT, "",
			    count - shown);
}

static void write_sides(struct screen *screen, const struct comparison *comparison)
{
	for (enum side side = 0; side < SIDES; side++) {
		const struct recording *recording = comparison->recordings[side];
		g_autofree char *name = screen_cut_start(comparison->names[side], 24);
		g_autofree char *totals = describe_totals(recording);
		g_autofree char *both = g_strjoin(", ", name, totals, NULL);
		g_autofree char *cut = screen_cut_end(both, 3 * SCREEN_COLUMNS / 2);
		g_autoptr(GArray) warnings = describe_ranked_warnings(recording);
		const struct warning *first = (const void *)warnings->data;

		screen_paragraph(screen, side == SIDE_BEFORE ? "  Before: " : "  After:  ", cut);
		if (warnings->len && first->level <= WARNING_MAJOR) {
			g_autofree char *text = screen_cut_end(first->text, 3 * SCREEN_COLUMNS / 2);

			screen_paragraph(screen, "  ! ", text);
		}
	}
	if (comparison->recordings[SIDE_AFTER]->metadata.filter)
		screen_line(screen, "  Only what passes %s",
			    comparison->recordings[SIDE_AFTER]->metadata.filter);
}

static void write_closing(struct screen *screen, const struct comparison *comparison)
{
	uint64_t fewest = MIN(comparison->recordings[SIDE_BEFORE]->reported,
			      comparison->recordings[SIDE_AFTER]->reported);

	screen_heading(screen, "Next");
	if (!comparison->absolute)
		screen_line(screen, "  Shares add up to 100%%. If both runs did the same work, add "
				    "--absolute.");
	if (comparison->knows_noise && fewest < SAMPLES_MIN)
		screen_line(screen, "  So few samples show only large changes. Record for longer, "
				    "or faster (-F).");
	else if (!comparison->knows_noise)
		screen_line(screen, "  Noise is not known for this unit. Compare two runs of one "
				    "version to see it.");
	screen_line(screen,
		    "  For every function, add -o diff.html (a flame graph) or --format text.");
}

void summary_of_comparison(struct screen *screen, const struct comparison *given)
{
	const struct recording *before = given->recordings[SIDE_BEFORE];
	const struct recording *after = given->recordings[SIDE_AFTER];
	struct comparison comparison = *given;

	/* Two whole runs are compared by what they cost, or a slowdown of all would not show. */
	if ((is_whole_run(before) && is_whole_run(after)) || is_level(before))
		comparison_use_amounts(&comparison);

	enum view_frames frames =
		screen->options->frames_given ? screen->options->view.frames : VIEW_OWN;
	g_autoptr(GArray) rows = own_changes_new(&comparison, frames, sections_source);
	g_autofree char *whole = describe_whole(&comparison);
	enum side first = rows->len ? g_array_index(rows, struct own_change, 0).side : SIDE_AFTER;
	const int closing_lines = 5;

	screen_paragraph(screen, "", whole);
	write_sides(screen, &comparison);
	if (!rows->len)
		screen_heading(screen, "No function's %s changed %s.",
			       comparison.absolute ? "cost" : "share",
			       comparison.knows_noise ? "beyond noise" : "by much");
	screen->reserved = closing_lines;
	screen->reserved += MIN((int)count_rows(rows, !first) * SECTIONS_ENTRY_LINES + 3,
				screen_room(screen) / 2);
	write_rows(screen, &comparison, rows, first);
	screen->reserved = closing_lines;
	write_rows(screen, &comparison, rows, !first);
	screen->reserved = 0;
	write_closing(screen, &comparison);
}
