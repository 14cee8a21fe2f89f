#include "process/image.h"

#include "base/clock.h"
#include "base/file/mapped_ranges.h"

#define SPARE_REGIONS 256

struct image *image_new(pid_t pid, const struct image *parent, u64 start_ns)
{
	struct image *image = g_new0(struct image, 1);

	image->start_ns = start_ns;
	image->pid = pid;
	address_space_init(&image->space, parent ? &parent->space : NULL);
	if (parent) {
		image->generation = parent->generation;

		memcpy(image->runtimes, parent->runtimes, sizeof(image->runtimes));
		image->other_jit_ns = parent->other_jit_ns;
	}
	return image;
}

void image_free(struct image *image)
{
	while (image) {
		struct image *previous = image->previous;

		address_space_clear(&image->space);
		g_free(image);
		image = previous;
	}
}

static const struct region *region_at(const GArray *regions, guint index)
{
	return &g_array_index(regions, struct region, index);
}

static struct loaded_binary find_program(const GArray *regions)
{
	for (guint index = 0; index < regions->len; index++) {
		const struct code_file *file = region_at(regions, index)->file;

		if (file && file->is_program)
			return (struct loaded_binary){ file->binary,
						       region_at(regions, index)->bias };
	}
	return (struct loaded_binary){ 0 };
}

static void choose_runtimes(struct image *image)
{
	g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct loaded_runtime));
	const GArray *regions = image->space.regions;
	struct loaded_binary program = find_program(regions);
	const struct runtime *second = image->runtimes[1].runtime;

	for (guint index = 0; index < regions->len; index++) {
		const struct code_file *file = region_at(regions, index)->file;

		if (file && file->runtime)
			g_array_append_vals(
				candidates,
				&(struct loaded_runtime){ file->runtime,
							  region_at(regions, index)->bias },
				1);
	}
	runtimes_choose(candidates, &program, image->runtimes);

	image->runtimes[0].process.jit.has_other_jit = image->other_jit_ns != 0;
	/* A stack that lacked the second runtime's frames must not be matched again. */
	image->generation += image->runtimes[1].runtime != second;
}

void image_note_other_jit(struct image *image, u64 time_ns)
{
	image->other_jit_ns = time_ns;
	image->runtimes[0].process.jit.has_other_jit = true;
}

bool image_map(struct image *image, const struct region *region)
{
	enum region_change change = address_space_map(&image->space, region);

	if (change == REGION_UNCHANGED)
		return false;
	image->generation += change == REGION_REPLACED;

	const struct code_file *file = region->file;

	if (change == REGION_REPLACED || (file && (file->runtime || file->is_program)))
		choose_runtimes(image);
	return true;
}

bool image_drop_unmapped(struct image *image)
{
	if (image->space.regions->len < 2 * image->mapped_regions + SPARE_REGIONS)
		return false;

	u64 now_ns = clock_now_ns();
	g_autoptr(GArray) ranges = mapped_ranges_read(image->pid);
	bool has_dropped = ranges && address_space_drop_unmapped(&image->space, ranges, now_ns);

	image->mapped_regions = image->space.regions->len;
	if (!has_dropped)
		return false;
	/* Other code can now come to those addresses without replacing a region. */
	image->generation++;
	choose_runtimes(image);
	return true;
}

static void mark_files(const GArray *regions)
{
	for (guint index = 0; index < regions->len; index++) {
		struct code_file *file = region_at(regions, index)->file;

		if (file)
			file->in_use = true;
	}
}

void image_sweep(struct image *image, u64 time_ns)
{
	for (; image; image = image->previous) {
		if (image->start_ns < time_ns)
			g_clear_pointer(&image->previous, image_free);
		address_space_forget_before(&image->space, time_ns);
		mark_files(image->space.regions);
		mark_files(image->space.replaced);
	}
}
