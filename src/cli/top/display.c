#include "cli/top/display.h"

#include <curses.h>
#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "cli/options/messages.h"
#include "cli/top/rows.h"
#include "format/output/describe.h"
#include "format/summary/command.h"
#include "recording/escape.h"
#include "recording/view.h"

#define HEADER_LINES 5
#define COLUMNS_MIN 80 /* for the layout; a narrower terminal clips it */
#define ESCAPE 27
#define ESCAPE_DELAY_MS 50
#define KEYS "q quit  l lines/functions  f frames  t threads  s sort  / filter  space pause"

struct display {
	SCREEN *terminal;
	/* Rows for every view, so that all keys still work while paused. */
	struct top_rows rows;
	const struct recording *recording; /* of the last update, for the source of rows */
	char *title, *totals;
	char **alert; /* its lines, shown above the keys; may be NULL */
	enum view_frames frames;
	enum top_order order;
	bool shows_lines; /* in the `own` view */
	bool shows_threads, is_paused, is_typing;
	GString *filter;
	int first_row;
};

struct display *display_open(enum view_frames frames, GError **error)
{
	/* Only the character set: numbers in files must not follow the locale. */
	setlocale(LC_CTYPE, "");

	SCREEN *terminal = newterm(NULL, stdout, stdin);

	if (!terminal) {
		set_failure(error,
			    "cannot draw on a terminal of type '%s'\nSet TERM to one that is "
			    "installed, such as xterm.",
			    g_getenv("TERM") ?: "");
		return NULL;
	}
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	return g_memdup2(&(struct display){ terminal, .frames = frames, .shows_lines = true,
					    .filter = g_string_new(NULL) },
			 sizeof(struct display));
}

void display_close(struct display *display)
{
	endwin();
	delscreen(display->terminal);
	top_rows_clear(&display->rows);
	g_string_free(display->filter, true);
	g_free(display->title);
	g_free(display->totals);
	g_strfreev(display->alert);
	g_free(display);
}

/* Draws one line, clipped or padded to the width of the terminal. */
static void draw_line(int y, attr_t attributes, const char *text)
{
	int x = 0;

	move(y, 0);
	attrset((int)attributes);
	for (; *text; text = g_utf8_next_char(text)) {
		wchar_t character = (wchar_t)g_utf8_get_char(text);

		if (wcwidth(character) < 0)
			character = '?';
		if ((x += wcwidth(character)) > COLS)
			break;
		addnwstr(&character, 1);
	}
	if (x < COLS)
		hline(' ' | attributes, COLS - x);
	attrset(A_NORMAL);
}

static bool lists_lines(const struct display *display)
{
	return display->frames == VIEW_OWN && display->shows_lines;
}

static GArray *chosen_rows(const struct display *display)
{
	const struct top_rows *rows = &display->rows;

	if (display->shows_threads)
		return display->frames == VIEW_OWN ? rows->own_threads : rows->threads;
	return lists_lines(display) ? rows->lines : rows->functions[display->frames];
}

static int count_alert_lines(const struct display *display)
{
	return display->alert ? (int)g_strv_length(display->alert) : 0;
}

static void draw_alert(const struct display *display)
{
	int count = count_alert_lines(display);

	for (int line = MAX(0, HEADER_LINES + 1 + count - LINES); line < count; line++)
		draw_line(LINES - 1 - count + line, A_BOLD, display->alert[line]);
}

static void draw_rows(struct display *display, const char *filter)
{
	int height = LINES - HEADER_LINES - 1 - count_alert_lines(display);
	g_autoptr(GPtrArray) lines =
		top_rows_list(chosen_rows(display), display->order, filter, display->recording,
			      (int64_t)MAX(display->first_row, 0) + height);

	display->first_row = CLAMP(display->first_row, 0, MAX(0, (int)lines->len - height));
	for (int row = 0; row < height && display->first_row + row < (int)lines->len; row++)
		draw_line(HEADER_LINES + row, A_NORMAL, lines->pdata[display->first_row + row]);
}

static void draw(struct display *display)
{
	static const char *const orders[] = { "self", "total", "name" };
	g_autoptr(GString) filter = g_string_new(NULL);

	escape_append(filter, display->filter->str, "");

	g_autofree char *choices = g_strdup_printf(
		"%s frames, by %s%s%s%s", view_frames_name(display->frames),
		display->shows_threads && display->order != TOP_BY_NAME ? "CPU"
									: orders[display->order],
		filter->len ? ", matching " : "", filter->str,
		display->is_paused ? "   PAUSED" : "");
	g_autofree char *prompt = g_strconcat("Filter: ", filter->str, "_", NULL);

	erase();
	draw_line(0, A_BOLD, display->title ?: "transect top");
	draw_line(1, A_NORMAL, display->totals ?: "Waiting for the first samples.");
	draw_line(2, A_NORMAL, display->rows.kinds ?: "");
	draw_line(3, A_NORMAL, choices);
	draw_line(4, A_REVERSE,
		  display->shows_threads ? TOP_THREAD_HEADER
		  : lists_lines(display) ? TOP_LINE_HEADER
					 : TOP_FUNCTION_HEADER);
	draw_rows(display, filter->str);
	draw_alert(display);
	draw_line(LINES - 1, display->is_typing ? A_BOLD : A_DIM,
		  display->is_typing ? prompt : KEYS);
	refresh();
}

static char *describe_window(const struct recording *recording, uint64_t span_ns)
{
	g_autofree char *samples = describe_amount(recording, recording->reported),
			*lost = amount_number(recording_loss_total(recording, LOSS_DROPPED)),
			*incomplete = amount_number(recording_loss_total(recording, LOSS_MISSED) +
						    recording_loss_total(recording, LOSS_PARTIAL));

	return g_strdup_printf(
		"%.0f%% CPU; %s in the last %.1f s; since the start %s lost, %s incomplete",
		describe_percent(recording->reported * recording->metadata.period_ns, span_ns),
		samples, (double)span_ns / 1e9, lost, incomplete);
}

/* The lines of the recording's first alert, or NULL. */
static char **wrap_alert(const struct recording *recording)
{
	g_autoptr(GArray) warnings = describe_ranked_warnings(recording);
	const struct warning *first = (const void *)warnings->data;

	if (!warnings->len || first->level != WARNING_ALERT)
		return NULL;

	struct screen screen = screen_new(&(struct report_options){ 0 });

	screen_paragraph(&screen, "! ", first->text);
	command_write(&screen, first->command ?: "");

	g_autofree char *text = g_string_free(screen.text, false);

	return g_strsplit(g_strchomp(text), "\n", -1);
}

void display_update(struct display *display, const struct recording *recording, uint64_t span_ns)
{
	if (display->is_paused)
		return;
	top_rows_clear(&display->rows);
	display->recording = recording;
	display->rows = top_rows_new(recording, span_ns, MAX(COLS, COLUMNS_MIN));
	g_free(display->title);
	g_free(display->totals);
	g_strfreev(display->alert);
	display->alert = wrap_alert(recording);
	display->title = g_strconcat("transect top: ", describe_title(recording), NULL);
	display->totals = describe_window(recording, span_ns);
	/* A launched command may have written over the screen. */
	redrawwin(stdscr);
	draw(display);
}

static void edit_filter(struct display *display, int key)
{
	GString *filter = display->filter;

	if (key == ESCAPE)
		g_string_truncate(filter, 0);
	if (key == ESCAPE || key == '\n' || key == '\r' || key == KEY_ENTER) {
		display->is_typing = false;
	} else if (key == KEY_BACKSPACE || key == '\b' || key == 0x7f) {
		const char *last = g_utf8_find_prev_char(filter->str, filter->str + filter->len);

		g_string_truncate(filter, last ? last - filter->str : 0);
	} else if (key >= ' ' && key <= G_MAXUINT8) {
		g_string_append_c(filter, (char)key);
	}
	display->first_row = 0;
}

static void handle_key(struct display *display, int key)
{
	int page = LINES - HEADER_LINES - 1;

	display->first_row += (key == KEY_DOWN) - (key == KEY_UP) +
			      page * ((key == KEY_NPAGE) - (key == KEY_PPAGE));
	display->shows_threads ^= key == 't' || key == '\t';
	display->is_paused ^= key == ' ' || key == 'p';
	display->is_typing = key == '/';
	display->order = (display->order + (key == 's')) % TOP_ORDERS;
	display->frames = (display->frames + (key == 'f')) % VIEW_KINDS;
	if (key == 'l') {
		display->shows_lines = display->shows_threads || !lists_lines(display);
		display->shows_threads = false;
		display->frames = VIEW_OWN;
	}
	if (key == 'l' || key == 'f' || key == 't' || key == '\t')
		display->first_row = 0;
	if (key == '/' || key == ESCAPE)
		g_string_truncate(display->filter, 0);
}

bool display_take_keys(struct display *display)
{
	struct winsize size;
	bool changed = false;

	/* Poll the size, because SIGWINCH may have been delivered to another thread. */
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row &&
	    is_term_resized(size.ws_row, size.ws_col))
		resizeterm(size.ws_row, size.ws_col);
	for (int key; (key = getch()) != ERR; changed = true) {
		if (display->is_typing)
			edit_filter(display, key);
		else if (key == 'q')
			return false;
		else
			handle_key(display, key);
	}
	if (changed || !display->title)
		draw(display);
	return true;
}
