#include "process/address_space.h"

#include "base/file/mapped_ranges.h"

static struct region *region_at(const GArray *regions, guint index)
{
	return &g_array_index(regions, struct region, index);
}

void address_space_init(struct address_space *space, const struct address_space *parent)
{
	space->regions = g_array_new(false, false, sizeof(struct region));
	space->replaced = g_array_new(false, false, sizeof(struct region));
	if (parent)
		g_array_append_vals(space->regions, parent->regions->data, parent->regions->len);
}

void address_space_clear(struct address_space *space)
{
	g_array_unref(space->regions);
	g_array_unref(space->replaced);
}

/* The index of the first region that ends above `address`. */
static guint first_above(const GArray *regions, uint64_t address)
{
	guint low = 0, high = regions->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (region_at(regions, middle)->end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool same_code(const struct region *one, const struct region *other)
{
	return one->file == other->file && one->bias == other->bias;
}

/* Takes the range of `added` out of the region at `index`. Returns how many remain below it. */
static guint cut_out(struct address_space *space, guint index, const struct region *added)
{
	struct region old = *region_at(space->regions, index);
	struct region below = old, above = old;

	below.end = added->start;
	above.start = added->end;
	old.start = MAX(old.start, added->start);
	old.end = MIN(old.end, added->end);
	old.until_ns = added->from_ns;
	g_array_append_val(space->replaced, old);
	g_array_remove_index(space->regions, index);
	if (above.start < above.end)
		g_array_insert_val(space->regions, index, above);
	if (below.start < below.end)
		g_array_insert_val(space->regions, index, below);
	return below.start < below.end;
}

enum region_change address_space_map(struct address_space *space, const struct region *region)
{
	GArray *regions = space->regions;
	guint index = first_above(regions, region->start ? region->start - 1 : 0);
	struct region added = *region;
	bool replaced = false;

	added.first_table = 0;
	/* A JIT reports its pages again each time it makes them executable: those merge. */
	while (index < regions->len && region_at(regions, index)->start <= added.end) {
		const struct region *old = region_at(regions, index);

		if (same_code(old, &added)) {
			if (old->start <= region->start && region->end <= old->end)
				return REGION_UNCHANGED;
			added.start = MIN(added.start, old->start);
			added.end = MAX(added.end, old->end);
			added.from_ns = MIN(added.from_ns, old->from_ns);
			g_array_remove_index(regions, index);
		} else if (old->end <= region->start) {
			index++;
		} else if (old->start >= region->end) {
			break;
		} else {
			index += cut_out(space, index, region);
			added.first_table = region->first_table;
			replaced = true;
		}
	}
	g_array_insert_val(regions, index, added);
	return replaced ? REGION_REPLACED : REGION_ADDED;
}

const struct region *address_space_find(const struct address_space *space, uint64_t address,
					uint64_t time_ns)
{
	for (guint index = 0; index < space->replaced->len; index++) {
		const struct region *region = region_at(space->replaced, index);

		if (region->start <= address && address < region->end && time_ns < region->until_ns)
			return region;
	}

	guint index = first_above(space->regions, address);

	if (index == space->regions->len || region_at(space->regions, index)->start > address)
		return NULL;
	return region_at(space->regions, index);
}

guint address_space_drop_unmapped(struct address_space *space, const GArray *ranges,
				  uint64_t time_ns)
{
	guint count = space->regions->len, kept = 0;

	for (guint index = 0; index < count; index++) {
		struct region region = *region_at(space->regions, index);

		if (mapped_ranges_overlap(ranges, region.start, region.end)) {
			*region_at(space->regions, kept++) = region;
		} else {
			region.until_ns = time_ns;
			g_array_append_val(space->replaced, region);
		}
	}
	g_array_set_size(space->regions, kept);
	return count - kept;
}

void address_space_forget_before(struct address_space *space, uint64_t time_ns)
{
	guint count = 0;

	while (count < space->replaced->len &&
	       region_at(space->replaced, count)->until_ns < time_ns)
		count++;
	g_array_remove_range(space->replaced, 0, count);
}
