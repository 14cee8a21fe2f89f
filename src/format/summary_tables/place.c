#include "format/summary_tables/place.h"

#include "recording/intern/keys.h"
#include "recording/text/label.h"

struct place place_of_stack(const struct recording *recording, uint32_t stack)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	struct place place = { 0 };

	view_stack(&(struct view){ VIEW_OWN }, recording, view_own_stack(recording, stack), ids);
	for (guint index = 0; index < ids->len; index++) {
		const struct frame *frame =
			recording_frame(recording, g_array_index(ids, uint32_t, index));

		if (frame->is_own || !place.frame ||
		    place.frame->flags & (FRAME_CUTS_NATIVE | FRAME_CUTS_SCRIPT))
			place = (struct place){ frame };
		else if (!place.callee)
			place.callee = frame;
	}
	return place;
}

void place_append(struct place place, GString *text)
{
	if (place.frame)
		label_append(&(struct view){ VIEW_OWN }, place.frame, "", text);
	else
		g_string_append_c(text, '-');
	if (place.callee)
		g_string_append_printf(text, " -> %s", place.callee->plain_name);
}

struct place_sum {
	/* The key: the frame, and the callee's interned name, whatever its line. */
	const struct frame *frame;
	const char *callee_name; /* NULL in the sum of all the frame's callees */

	const struct frame *callee;
	double amount;
};

DEFINE_KEY(place, offsetof(struct place_sum, callee))

struct place_sums {
	GPtrArray *rows; /* in order of appearance, which decides ties */
	GHashTable *by_key;
	double total;
};

struct place_sums *place_sums_new(void)
{
	struct place_sums sums = { g_ptr_array_new_with_free_func(g_free),
				   g_hash_table_new(place_hash, place_equal) };

	return g_memdup2(&sums, sizeof(sums));
}

void place_sums_free(struct place_sums *sums)
{
	g_hash_table_unref(sums->by_key);
	g_ptr_array_unref(sums->rows);
	g_free(sums);
}

static void add_to_row(struct place_sums *sums, struct place_sum key, double amount)
{
	struct place_sum *row = g_hash_table_lookup(sums->by_key, &key);

	if (!row) {
		row = g_memdup2(&key, sizeof(key));
		g_ptr_array_add(sums->rows, row);
		g_hash_table_add(sums->by_key, row);
	}
	row->amount += amount;
}

void place_sums_add(struct place_sums *sums, struct place place, double amount)
{
	sums->total += amount;
	add_to_row(sums, (struct place_sum){ place.frame }, amount);
	if (place.callee)
		add_to_row(
			sums,
			(struct place_sum){ place.frame, place.callee->plain_name, place.callee },
			amount);
}

double place_sums_total(const struct place_sums *sums)
{
	return sums->total;
}

struct place place_sums_greatest(const struct place_sums *sums, double share, double *amount)
{
	struct place_sum best = { 0 };

	for (guint index = 0; index < sums->rows->len; index++) {
		const struct place_sum *row = sums->rows->pdata[index];

		if (!row->callee && row->amount > best.amount)
			best = *row;
	}

	double least = share * best.amount;

	for (guint index = 0; index < sums->rows->len; index++) {
		const struct place_sum *row = sums->rows->pdata[index];

		if (row->callee && row->frame == best.frame && row->amount > least) {
			best = *row;
			least = row->amount;
		}
	}
	*amount = best.amount;
	return (struct place){ best.frame, best.callee };
}
