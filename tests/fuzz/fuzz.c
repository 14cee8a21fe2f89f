#include "fuzz.h"

#include "format/formats.h"
#include "recording/store/schema.h"
#include "recording/transform/filter.h"

bool input_take(struct input *input, void *to, size_t size)
{
	size_t available = MIN(size, input->size);

	memset(to, 0, size);
	memcpy(to, input->bytes, available);
	input->bytes += available;
	input->size -= available;
	return available == size;
}

u8 input_byte(struct input *input)
{
	u8 byte;

	input_take(input, &byte, sizeof(byte));
	return byte;
}

void fuzz_touch(const char *string)
{
	g_free(g_strdup(string));
}

enum rendering_flags {
	RENDER_FILTERED = 1 << 0,
	RENDER_COMPARED = 1 << 1,
	RENDER_DECORATED = 1 << 2,
	RENDER_NO_LINES = 1 << 3,
	RENDER_CUT = 1 << 4,
	RENDER_BY_TOTAL = 1 << 5,
	RENDER_BY_STACK = 1 << 6,
	RENDER_OWN_VIEW = 1 << 7,
};

static struct report_options options_for(const struct recording *recording,
					 const struct rendering *how)
{
	size_t views = 0;
	bool decorated = how->flags & RENDER_DECORATED;
	uint32_t cut = how->flags & RENDER_CUT ? 2 : 0;
	struct view view = { .frames = how->frames % VIEW_KINDS,
			     .no_lines = how->flags & RENDER_NO_LINES,
			     .delimited = decorated,
			     .annotated = decorated,
			     .addresses = decorated,
			     .by_stack = how->flags & RENDER_BY_STACK,
			     .depth = cut,
			     .top = cut };

	while (schema_views[views].name)
		views++;
	return (struct report_options){
		.view = how->flags & RENDER_OWN_VIEW ? recording->metadata.view : view,
		.table = how->table < views ? schema_views[how->table].name : NULL,
		.rows = cut,
		.by_total = how->flags & RENDER_BY_TOTAL,
	};
}

void fuzz_render(struct recording *recording, const struct rendering *how)
{
	g_autofree char *list = format_list(false, false);
	g_auto(GStrv) names = g_strsplit(list, ", ", -1);
	const struct format *format = format_by_name(names[how->format % g_strv_length(names)]);
	struct report_options options = options_for(recording, how);
	g_autoptr(GRegex) ignore = g_regex_new("^x", 0, 0, NULL);
	g_autoptr(Recording) part =
		how->flags & (RENDER_FILTERED | RENDER_COMPARED)
			? filter_apply(&(struct filter){ .ignore = ignore, .to_ns = 1ULL << 40 },
				       recording)
			: NULL;
	struct comparison comparison = { { recording, part }, { "one", "other" } };
	FILE *nowhere = fopen("/dev/null", "w");

	if (!(how->flags & RENDER_COMPARED))
		format->write(&options, part ?: recording, nowhere);
	else if (format->write_comparison && comparison_prepare(&comparison, NULL))
		format->write_comparison(&options, &comparison, nowhere);
	comparison_clear(&comparison);
	fclose(nowhere);
}
