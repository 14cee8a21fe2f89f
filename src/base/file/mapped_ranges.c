#include "base/file/mapped_ranges.h"

#include "base/file/mapping.h"

struct range {
	uint64_t start, end;
};

static void add_range(const struct mapping *mapping, void *ranges)
{
	g_array_append_vals(ranges, &(struct range){ mapping->start, mapping->end }, 1);
}

GArray *mapped_ranges_read(pid_t pid)
{
	g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct range));

	return mapping_list_all(pid, add_range, ranges) && ranges->len ? g_steal_pointer(&ranges)
								       : NULL;
}

bool mapped_ranges_overlap(const GArray *ranges, uint64_t start, uint64_t end)
{
	guint low = 0, high = ranges->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(ranges, struct range, middle).end <= start)
			low = middle + 1;
		else
			high = middle;
	}
	return low < ranges->len && g_array_index(ranges, struct range, low).start < end;
}
