#include "format/chrome_trace/nesting.h"

#include <stdbool.h>
#include <string.h>

static int compare_tracks(const struct nested_slice *one, const struct nested_slice *other)
{
	return memcmp(one->track, other->track, sizeof(one->track));
}

static int outer_first(const void *one_pointer, const void *other_pointer)
{
	const struct nested_slice *one = *(void *const *)one_pointer;
	const struct nested_slice *other = *(void *const *)other_pointer;
	int by_track = compare_tracks(one, other);

	if (by_track)
		return by_track;
	if (one->start_ns != other->start_ns)
		return one->start_ns < other->start_ns ? -1 : 1;
	if (one->length_ns != other->length_ns)
		return one->length_ns > other->length_ns ? -1 : 1;
	return (one > other) - (one < other);
}

/* `next` must not start before `open`. */
static bool encloses(const struct nested_slice *open, const struct nested_slice *next)
{
	return compare_tracks(open, next) == 0 &&
	       (next->start_ns < open->start_ns + open->length_ns ||
		next->start_ns == open->start_ns);
}

void nesting_limit(GArray *slices, guint depth_max)
{
	g_autoptr(GPtrArray) order = g_ptr_array_sized_new(slices->len);
	g_autofree struct nested_slice **open = g_new0(struct nested_slice *, depth_max);
	guint depth = 0;

	for (guint index = 0; index < slices->len; index++)
		g_ptr_array_add(order, &g_array_index(slices, struct nested_slice, index));
	g_ptr_array_sort(order, outer_first);
	for (guint index = 0; index < order->len; index++) {
		struct nested_slice *slice = order->pdata[index];

		while (depth && !encloses(open[depth - 1], slice))
			depth--;
		if (depth < depth_max)
			open[depth++] = slice;
		else
			slice->is_dropped = open[depth - 1]->is_cut = true;
	}
}
