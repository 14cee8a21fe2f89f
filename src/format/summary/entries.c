#include "format/summary/entries.h"

#include "format/output/describe.h"

#define ROW_PERCENT_MIN 1.0
#define NAME_COLUMNS_MIN 12

guint entries_limit(const struct screen *screen, guint usual)
{
	return screen->options->rows ?: usual;
}

bool entries_begin(struct screen *screen, guint index, int lines, const char *heading)
{
	if (screen_room(screen) < lines + (index ? 0 : 2))
		return false;
	if (!index)
		screen_heading(screen, "%s", heading);
	return true;
}

bool entries_matters(guint index, uint64_t count, uint64_t whole)
{
	return !index || describe_percent(count, whole) >= ROW_PERCENT_MIN;
}

void entries_write(struct screen *screen, const char *lead, const char *title, const char *source,
		   const char *const *details, size_t count)
{
	screen_line(screen, "%s%s", lead, title);
	if (source && screen_room(screen) >= 2)
		sections_write_source(screen, source);
	for (size_t index = 0; index < count && screen_room(screen); index++)
		if (details[index] && *details[index])
			screen_line(screen, "%*s%s", SECTIONS_DETAIL_INDENT, "", details[index]);
}

char *entries_function(const struct frame *frame, int width)
{
	const char *file = frame_plain_file(frame) ?: frame->module;

	if (!file || (!frame->file && frame->plain_name[0] == '['))
		return sections_function(frame->plain_name, width);

	/* A template is named for its file. */
	if (strchr(frame->plain_name, '.') && g_str_has_suffix(file, frame->plain_name))
		return sections_location(file, frame->line, width);

	int room = width - (int)strlen(" ()");
	g_autofree char *base = g_path_get_basename(file);
	g_autofree char *shortest = sections_location(base, frame->line, room - NAME_COLUMNS_MIN);
	int left = room - screen_width(frame->plain_name);
	/* The location gives up its folders before the name gives up anything. */
	g_autofree char *location = left < screen_width(shortest) + (int)strlen(".../")
					    ? g_strdup(shortest)
					    : sections_location(file, frame->line, left);
	g_autofree char *name = sections_function(frame->plain_name, room - screen_width(location));

	return g_strdup_printf("%s (%s)", name, location);
}

char *entries_line(const struct frame *frame, uint32_t line, int width)
{
	if (!line || !frame->file)
		return entries_function(frame, width);
	return sections_line_title(&(struct own_line){ .function = frame->plain_name,
						       .file = frame_plain_file(frame),
						       .line = line },
				   width);
}

char *entries_call(const struct frame *callee, const char *remark, int width)
{
	if (!callee)
		return g_strdup(remark ?: "");

	g_autofree char *name = sections_callee(callee);
	g_autofree char *tail = g_strconcat(remark && *remark ? ": " : "", remark, NULL);
	int room = MAX(width - (int)strlen("-> ") - screen_width(tail), NAME_COLUMNS_MIN);
	g_autofree char *cut = screen_width(name) <= room || callee->role == FRAME_IMPORTS
				       ? g_strdup(name)
				       : sections_function(callee->plain_name, room);

	return g_strconcat("-> ", cut, tail, NULL);
}

char *entries_outside(struct place place, int width)
{
	g_autofree char *name = sections_callee(place.frame ?: &view_no_frames);
	g_autofree char *call = entries_call(place.callee, NULL, width / 2);
	g_autofree char *cut = sections_function(name, width - screen_width(call) - 1);

	return g_strconcat(cut, *call ? " " : "", call, NULL);
}

char *entries_with_shim(const struct recording *recording, const char *arguments)
{
	return g_strconcat(arguments, recording_was_launched(recording) ? "" : " --inject", NULL);
}
