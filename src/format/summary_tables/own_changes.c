#include "format/summary_tables/own_changes.h"

#include <math.h>

#include "format/summary_tables/summary_tables.h"
#include "recording/intern/keys.h"
#include "recording/transform/sums.h"

/* Two runs differ by this much anyway: in percentage points, and as a part of the function. */
#define POINTS_MIN 1.0
#define RELATIVE_MIN 0.03
/* A call is named if it has this much of its function's change. */
#define CALLEE_SHARE_MIN 0.4

/* The count of one stack. */
struct part {
	enum side side;
	struct place place;
	uint64_t count;
};

struct function {
	struct own_change row;
	GArray *parts;
};

static struct place place_in_view(const struct recording *recording, enum view_frames frames,
				  uint32_t stack)
{
	if (frames == VIEW_OWN)
		return place_of_stack(recording, stack);

	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));

	view_stack(&(struct view){ frames }, recording, view_own_stack(recording, stack), ids);
	return (struct place){ ids->len ? recording_frame(recording, g_array_index(ids, uint32_t,
										   ids->len - 1))
					: NULL };
}

static void add_side(GArray *functions, GHashTable *numbers, const struct comparison *comparison,
		     enum side side, enum view_frames frames)
{
	const struct recording *recording = comparison->recordings[side];
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_ALL_THREADS });
	bool merges_packages =
		frames == VIEW_OWN && (summary_has_own_code(comparison->recordings[SIDE_BEFORE]) ||
				       summary_has_own_code(comparison->recordings[SIDE_AFTER]));

	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sum = &g_array_index(sums, struct sample, index);
		struct part part = { side, place_in_view(recording, frames, sum->stack),
				     sum->count };
		const struct frame *frame = part.place.frame ?: &view_no_frames;
		const char *package = merges_packages && !frame->is_own ? frame->package : NULL;
		guint number = key_number_take(
			numbers, package ? g_strconcat("\n", package, NULL)
					 : g_strjoin("\n", frame->plain_name, frame->file, NULL));

		if (number == functions->len)
			g_array_append_vals(
				functions,
				&(struct function){
					{ .function = frame, .package = package },
					g_array_new(false, false, sizeof(struct part)) },
				1);

		struct function *function = &g_array_index(functions, struct function, number);

		/* Of a package, it is the function that says more. */
		part.place.callee = package ? frame : part.place.callee;
		function->row.change.counts[side] += sum->count;
		g_array_append_val(function->parts, part);
	}
}

struct candidate {
	double points;
	const struct part *part; /* the largest, on the side where the function is larger */
};

/*
 * Groups the parts by their keys, leaving out those whose key is NULL, and returns the group that
 * changed most in the function's direction.
 */
static struct candidate find_greatest(const struct comparison *comparison,
				      const struct function *function, char **keys)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree struct candidate *groups = g_new0(struct candidate, function->parts->len);
	struct candidate best = { 0 };

	for (guint index = 0; index < function->parts->len; index++) {
		const struct part *part = &g_array_index(function->parts, struct part, index);
		struct candidate *group =
			keys[index] ? &groups[key_number(numbers, keys[index])] : NULL;
		bool is_larger_side = part->side == function->row.side;

		if (!group)
			continue;
		group->points += (is_larger_side ? 1 : -1) * (double)part->count *
				 comparison->percent_per_count[part->side];
		if (is_larger_side && (!group->part || part->count > group->part->count))
			group->part = part;
	}
	for (guint index = 0; index < g_hash_table_size(numbers); index++)
		if (groups[index].part && groups[index].points > best.points)
			best = groups[index];
	return best;
}

static const char *callee_name(const struct part *part)
{
	return part->place.callee ? part->place.callee->plain_name : "";
}

static void find_cause(const struct comparison *comparison, struct function *function,
		       place_source *source_of)
{
	struct own_change *row = &function->row;
	const struct part *parts = (const void *)function->parts->data;
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) texts = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	for (guint index = 0; index < function->parts->len; index++)
		g_ptr_array_add(names, (void *)callee_name(&parts[index]));

	struct candidate call = find_greatest(comparison, function, (char **)names->pdata);
	bool has_call = call.points >= CALLEE_SHARE_MIN * fabs(row->change.points);

	if (!call.part)
		return;
	/* A line is recognised by its text. Without that, this finds the one with the most. */
	for (guint index = 0; index < function->parts->len; index++) {
		const struct part *part = &parts[index];
		struct frame_location location = comparison_location(comparison, part->place.frame);

		if (!g_hash_table_contains(texts, part->place.frame))
			g_hash_table_insert(
				texts, (void *)part->place.frame,
				source_of(comparison->recordings[part->side], location.path,
					  location.line)
					?: g_strdup_printf("%d %u", part->side, location.line));
		g_ptr_array_add(lines,
				has_call && !g_str_equal(callee_name(part), callee_name(call.part))
					? NULL
					: g_strdup(g_hash_table_lookup(texts, part->place.frame)));
	}

	const struct part *part =
		find_greatest(comparison, function, (char **)lines->pdata).part ?: call.part;

	row->callee = has_call ? call.part->place.callee : NULL;
	row->location = comparison_location(comparison, part->place.frame);
}

static bool is_real(const struct change *change)
{
	double larger = MAX(change->percents[SIDE_BEFORE], change->percents[SIDE_AFTER]);

	return !change->is_noise && fabs(change->points) >= MAX(POINTS_MIN, RELATIVE_MIN * larger);
}

static int compare_rows(const void *one_pointer, const void *other_pointer)
{
	double one = fabs(((const struct own_change *)one_pointer)->change.points);
	double other = fabs(((const struct own_change *)other_pointer)->change.points);

	return (one < other) - (one > other);
}

GArray *own_changes_new(const struct comparison *comparison, enum view_frames frames,
			place_source *source_of)
{
	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) functions = g_array_new(false, false, sizeof(struct function));
	GArray *rows = g_array_new(false, false, sizeof(struct own_change));

	for (enum side side = 0; side < SIDES; side++)
		add_side(functions, numbers, comparison, side, frames);
	for (guint index = 0; index < functions->len; index++) {
		struct function *function = &g_array_index(functions, struct function, index);
		struct own_change *row = &function->row;
		const uint64_t *counts = row->change.counts;

		row->change = comparison_change(comparison, counts);
		row->side = row->change.points < 0 ? SIDE_BEFORE : SIDE_AFTER;
		if (is_real(&row->change)) {
			find_cause(comparison, function, source_of);
			g_array_append_val(rows, *row);
		}
		g_array_unref(function->parts);
	}
	g_array_sort(rows, compare_rows);
	return rows;
}
