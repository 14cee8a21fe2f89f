#include "format/summary/screen.h"

#define DOTS "..."
#define DOTS_WIDTH 3

static int width_at(const char *text)
{
	gunichar character = g_utf8_get_char(text);

	return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

int screen_width(const char *text)
{
	int width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += width_at(text);
	return width;
}

/* The end of the longest start of `text` that fits. */
static const char *end_of_fit(const char *text, int width)
{
	for (; *text && width_at(text) <= width; text = g_utf8_next_char(text))
		width -= width_at(text);
	return text;
}

char *screen_cut_end(const char *text, int width)
{
	if (!*end_of_fit(text, width))
		return g_strdup(text);
	return g_strdup_printf("%.*s" DOTS, (int)(end_of_fit(text, width - DOTS_WIDTH) - text),
			       text);
}

char *screen_cut_start(const char *text, int width)
{
	int excess = screen_width(text) - width;

	if (excess <= 0)
		return g_strdup(text);
	for (excess += DOTS_WIDTH; *text && excess > 0; text = g_utf8_next_char(text))
		excess -= width_at(text);
	return g_strconcat(DOTS, text, NULL);
}

struct screen screen_new(const struct report_options *options)
{
	return (struct screen){ options, g_string_new(NULL) };
}

void screen_finish(struct screen *screen, FILE *file)
{
	fputs(screen->text->str, file);
	g_string_free(g_steal_pointer(&screen->text), true);
}

int screen_room(const struct screen *screen)
{
	return MAX(SCREEN_LINES - screen->lines - screen->reserved, 0);
}

static void add_line(struct screen *screen, const char *text, bool is_bold)
{
	g_autofree char *line = g_strchomp(screen_cut_end(text, SCREEN_COLUMNS));

	if (screen->lines == SCREEN_LINES)
		return;
	g_string_append_printf(
		screen->text, is_bold && screen->options->uses_bold ? "\033[1m%s\033[0m\n" : "%s\n",
		line);
	screen->lines++;
}

void screen_line(struct screen *screen, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	add_line(screen, text, false);
}

void screen_heading(struct screen *screen, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	if (screen->lines)
		add_line(screen, "", false);
	add_line(screen, text, true);
}

const char *screen_break(const char *text, int width)
{
	const char *end = end_of_fit(text, width), *space = end;

	while (*end && space > text && *space != ' ')
		space--;
	return space > text ? space : end;
}

void screen_paragraph(struct screen *screen, const char *lead, const char *text)
{
	int indent = MIN(screen_width(lead), SCREEN_COLUMNS / 2);

	for (; *text && screen->lines < SCREEN_LINES; lead = "") {
		const char *end = screen_break(text, SCREEN_COLUMNS - indent);

		screen_line(screen, "%*s%.*s", *lead ? 0 : indent, lead, (int)(end - text), text);
		text = end + strspn(end, " ");
	}
}
