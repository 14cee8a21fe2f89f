#include "recording/transform/comparison.h"

#include <math.h>

#include "recording/intern/keys.h"
#include "recording/transform/function_table.h"
#include "recording/transform/matching.h"

void comparison_use_amounts(struct comparison *comparison)
{
	uint64_t before_ns = comparison->recordings[SIDE_BEFORE]->metadata.period_ns;
	uint64_t after_ns = comparison->recordings[SIDE_AFTER]->metadata.period_ns;
	/* A file that does not state its rate is taken to have the other's. */
	double rate = before_ns && after_ns ? (double)after_ns / (double)before_ns : 1;

	comparison->absolute = true;
	comparison->percent_per_count[SIDE_AFTER] =
		comparison->percent_per_count[SIDE_BEFORE] * rate;
}

static void keep_locations(struct comparison *comparison)
{
	comparison->locations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (enum side side = 0; side < SIDES; side++) {
		for (uint32_t id = 0; id < comparison->recordings[side]->frames->len; id++) {
			const struct frame *frame =
				recording_frame(comparison->recordings[side], id);
			struct frame_location location = { frame->file, frame->path, frame->line };

			if (frame->line && frame->file)
				g_hash_table_insert(comparison->locations, (void *)frame,
						    g_memdup2(&location, sizeof(location)));
		}
	}
}

struct frame_location comparison_location(const struct comparison *comparison,
					  const struct frame *frame)
{
	const struct frame_location *location = g_hash_table_lookup(comparison->locations, frame);

	return location ? *location : (struct frame_location){ 0 };
}

void comparison_clear(struct comparison *comparison)
{
	g_clear_pointer(&comparison->locations, g_hash_table_unref);
}

bool comparison_prepare(struct comparison *comparison, GError **error)
{
	const struct recording *before = comparison->recordings[SIDE_BEFORE];
	const struct recording *after = comparison->recordings[SIDE_AFTER];

	if (!g_str_equal(recording_unit(before).name, recording_unit(after).name)) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			    "%s counts %s, and %s counts %s\n"
			    "Compare profiles of one kind. --value chooses among a pprof file's.",
			    comparison->names[SIDE_BEFORE], recording_unit(before).name,
			    comparison->names[SIDE_AFTER], recording_unit(after).name);
		return false;
	}
	for (enum side side = 0; side < SIDES; side++) {
		if (!comparison->recordings[side]->reported) {
			g_set_error(
				error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
				"%s has no samples to compare\nRecord for longer, or filter less.",
				comparison->names[side]);
			return false;
		}
		comparison->percent_per_count[side] =
			100.0 / (double)comparison->recordings[side]->reported;
	}
	if (comparison->absolute)
		comparison_use_amounts(comparison);
	keep_locations(comparison);
	comparison->knows_noise = recording_counts_samples(before);
	matching_unify(comparison->recordings[SIDE_BEFORE], comparison->recordings[SIDE_AFTER]);
	return true;
}

/* The G statistic of two counts, under the hypothesis that they are proportional to `weights`. */
static double g_statistic(double before, double after, const double weights[SIDES])
{
	const double seen[] = { before, after };
	double sum = 0;

	for (enum side side = 0; side < SIDES; side++) {
		double expected = (before + after) * weights[side] /
				  (weights[SIDE_BEFORE] + weights[SIDE_AFTER]);

		sum += seen[side] > 0 ? 2 * seen[side] * log(seen[side] / expected) : 0;
	}
	return sum;
}

/* web/changes.js does the same for the page, whose filters change the counts. */
struct change comparison_change(const struct comparison *comparison, const uint64_t counts[SIDES])
{
	struct change change;
	double weights[SIDES], inside[SIDES], outside[SIDES];

	for (enum side side = 0; side < SIDES; side++) {
		change.counts[side] = counts[side];
		inside[side] = (double)counts[side];
		outside[side] = (double)(comparison->recordings[side]->reported - counts[side]);
		weights[side] = 1 / comparison->percent_per_count[side];
		change.percents[side] = inside[side] * comparison->percent_per_count[side];
	}

	double statistic = g_statistic(inside[SIDE_BEFORE], inside[SIDE_AFTER], weights);

	/* A test of shares also needs the samples outside the function. */
	if (!comparison->absolute)
		statistic += g_statistic(outside[SIDE_BEFORE], outside[SIDE_AFTER], weights);
	/* Rounded, so that equal shares give 0 and never -0.0. */
	change.points =
		round((change.percents[SIDE_AFTER] - change.percents[SIDE_BEFORE]) * 1e9) / 1e9 +
		0.0;
	change.is_noise = comparison->knows_noise && statistic < COMPARISON_NOISE_LIMIT;
	return change;
}

static int compare_sizes(const struct change *one, const struct change *other)
{
	double difference = (other->is_noise ? 0 : fabs(other->points)) -
			    (one->is_noise ? 0 : fabs(one->points));

	return (difference > 0) - (difference < 0);
}

static int compare_rows(const void *one_pointer, const void *other_pointer, void *by_total)
{
	const struct comparison_row *one = one_pointer, *other = other_pointer;
	int self = compare_sizes(&one->self, &other->self);
	int total = compare_sizes(&one->total, &other->total);
	double rest = by_total ? fabs(other->total.points) - fabs(one->total.points)
			       : fabs(other->self.points) - fabs(one->self.points);

	return (by_total ? total ?: self : self ?: total) ?: (rest > 0) - (rest < 0)
	       ?: strcmp(one->name, other->name) ?: g_strcmp0(one->file, other->file);
}

static void add_side(GArray *rows, GHashTable *indexes, const struct function_table *table,
		     enum side side)
{
	for (guint index = 0; index < table->rows->len; index++) {
		const struct function_row *function = table->rows->pdata[index];
		struct comparison_row empty = { function->name, function->file, function->kind };
		guint number = key_number_take(
			indexes, g_strjoin("\n", function->name, function->file, NULL));

		if (number == rows->len)
			g_array_append_val(rows, empty);

		struct comparison_row *row = &g_array_index(rows, struct comparison_row, number);

		row->self.counts[side] += function->self;
		row->total.counts[side] += function->total;
	}
}

GArray *comparison_rows(const struct comparison *comparison, enum view_frames frames, bool by_total)
{
	g_autoptr(GHashTable) indexes =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GArray *rows = g_array_new(false, false, sizeof(struct comparison_row));

	for (enum side side = 0; side < SIDES; side++) {
		struct function_table *table =
			function_table_of(comparison->recordings[side], frames);

		add_side(rows, indexes, table, side);
		function_table_free(table);
	}
	for (guint index = 0; index < rows->len; index++) {
		struct comparison_row *row = &g_array_index(rows, struct comparison_row, index);

		row->self = comparison_change(comparison, row->self.counts);
		row->total = comparison_change(comparison, row->total.counts);
	}
	g_array_sort_with_data(rows, compare_rows, GINT_TO_POINTER(by_total));
	return rows;
}
