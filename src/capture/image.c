#include "capture/image.h"

#include <bpf/bpf.h>

struct image *image_new(const struct image *parent, u64 start_ns)
{
	struct image *image = g_new0(struct image, 1);

	image->start_ns = start_ns;
	image->born_ns = IMAGE_BORN_UNKNOWN;
	address_space_init(&image->space, parent ? &parent->space : NULL);
	if (parent) {
		image->generation = parent->generation;
		image->runtime = parent->runtime;
		image->runtime_bias = parent->runtime_bias;
		image->process = parent->process;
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

/* An executable lies below its libraries, and its interpreter overrides one of theirs. */
static void choose_runtime(struct image *image)
{
	const struct runtime *before = image->runtime;
	struct loaded_binary executable = { 0 };
	u64 bias_before = image->runtime_bias;

	image->runtime = NULL;
	for (guint index = 0; index < image->space.regions->len && !image->runtime; index++) {
		const struct region *region = region_at(image->space.regions, index);
		const struct code_file *file = region->file;

		if (file && !executable.binary)
			executable = (struct loaded_binary){ file->binary, region->bias };
		image->runtime = file ? file->runtime : NULL;
		image->runtime_bias = region->bias;
	}
	if (!image->runtime)
		image->process = (struct runtime_process){ 0 };
	else if (image->runtime != before || image->runtime_bias != bias_before)
		image->process = runtime_describe(image->runtime, image->runtime_bias, &executable);
}

bool image_map(struct image *image, const struct region *region)
{
	enum region_change change = address_space_map(&image->space, region);

	if (change == REGION_UNCHANGED)
		return false;
	image->generation += change == REGION_REPLACED;
	choose_runtime(image);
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

u32 image_publish_table(const struct image *image, int pages_fd, u32 table)
{
	const GArray *regions = image->space.regions;
	struct mapping_page_key key = { .table = table };
	guint next = 0;

	/* Mappings beyond the last page are left to the host's walker. */
	do {
		struct mapping_page page = { 0 };

		for (; page.count < MAPPINGS_PER_PAGE && next < regions->len; next++) {
			const struct region *region = region_at(regions, next);
			const struct code_file *file = region->file;

			page.ranges[page.count++] =
				(struct code_range){ .start = region->start,
						     .end = region->end,
						     .bias = region->bias,
						     .file = file ? file->id : 0 };
		}
		if (bpf_map_update_elem(pages_fd, &key, &page, BPF_ANY) < 0) {
			image_withdraw_table(pages_fd, table, key.page);
			return 0;
		}
	} while (++key.page < MAPPING_PAGES_MAX && next < regions->len);
	return key.page;
}

void image_withdraw_table(int pages_fd, u32 table, u32 page_count)
{
	for (struct mapping_page_key key = { .table = table }; key.page < page_count; key.page++)
		bpf_map_delete_elem(pages_fd, &key);
}
