#include "cli/top/screen.h"

#include <curses.h>
#include <inttypes.h>
#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "cli/options/messages.h"
#include "cli/top/rows.h"
#include "format/output/describe.h"
#include "recording/escape.h"
#include "recording/view.h"

#define HEADER_LINES 4
#define ESCAPE 27
#define ESCAPE_DELAY_MS 50
#define KEYS "q quit  t threads/functions  s sort  f frames  / filter  space pause  arrows scroll"

struct screen {
	SCREEN *terminal;
	/* Rows for every view, so that all keys still work while paused. */
	struct top_rows rows;
	char *title, *totals;
	enum view_frames frames;
	enum top_order order;
	bool shows_threads, is_paused, is_typing;
	GString *filter;
	int first_row;
};

struct screen *screen_open(enum view_frames frames, GError **error)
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
	return g_memdup2(
		&(struct screen){ terminal, .frames = frames, .filter = g_string_new(NULL) },
		sizeof(struct screen));
}

void screen_close(struct screen *screen)
{
	endwin();
	delscreen(screen->terminal);
	top_rows_clear(&screen->rows);
	g_string_free(screen->filter, true);
	g_free(screen->title);
	g_free(screen->totals);
	g_free(screen);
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

static void draw_rows(struct screen *screen, const char *filter)
{
	GArray *rows = screen->shows_threads ? screen->rows.threads
					     : screen->rows.functions[screen->frames];
	g_autoptr(GPtrArray) lines = top_rows_list(rows, screen->order, filter);
	int height = LINES - HEADER_LINES - 1;

	screen->first_row = CLAMP(screen->first_row, 0, MAX(0, (int)lines->len - height));
	for (int row = 0; row < height && screen->first_row + row < (int)lines->len; row++)
		draw_line(HEADER_LINES + row, A_NORMAL, lines->pdata[screen->first_row + row]);
}

static void draw(struct screen *screen)
{
	static const char *const orders[] = { "self", "total", "name" };
	g_autoptr(GString) filter = g_string_new(NULL);

	escape_append(filter, screen->filter->str, "");

	g_autofree char *choices = g_strdup_printf(
		"%s frames, by %s%s%s%s", view_frames_name(screen->frames),
		screen->shows_threads && screen->order != TOP_BY_NAME ? "CPU"
								      : orders[screen->order],
		filter->len ? ", matching " : "", filter->str,
		screen->is_paused ? "   PAUSED" : "");
	g_autofree char *prompt = g_strconcat("Filter: ", filter->str, "_", NULL);

	erase();
	draw_line(0, A_BOLD, screen->title ?: "transect top");
	draw_line(1, A_NORMAL, screen->totals ?: "Waiting for the first samples.");
	draw_line(2, A_NORMAL, choices);
	draw_line(3, A_REVERSE, screen->shows_threads ? TOP_THREAD_HEADER : TOP_FUNCTION_HEADER);
	draw_rows(screen, filter->str);
	draw_line(LINES - 1, screen->is_typing ? A_BOLD : A_DIM, screen->is_typing ? prompt : KEYS);
	refresh();
}

void screen_update(struct screen *screen, const struct recording *recording, uint64_t span_ns)
{
	if (screen->is_paused)
		return;
	top_rows_clear(&screen->rows);
	screen->rows = top_rows_new(recording, span_ns);
	g_free(screen->title);
	g_free(screen->totals);
	screen->title = g_strconcat("transect top: ", describe_title(recording), NULL);
	screen->totals = g_strdup_printf(
		"%.0f%% CPU; %" PRIu64 " samples in the last %.1f s; since the start %" PRIu64
		" lost, %" PRIu64 " incomplete",
		describe_percent(recording->reported * recording->metadata.period_ns, span_ns),
		recording->reported, (double)span_ns / 1e9,
		recording_loss_total(recording, LOSS_DROPPED),
		recording_loss_total(recording, LOSS_MISSED) +
			recording_loss_total(recording, LOSS_PARTIAL));
	/* A launched command may have written over the screen. */
	redrawwin(stdscr);
	draw(screen);
}

static void edit_filter(struct screen *screen, int key)
{
	GString *filter = screen->filter;

	if (key == ESCAPE)
		g_string_truncate(filter, 0);
	if (key == ESCAPE || key == '\n' || key == '\r' || key == KEY_ENTER) {
		screen->is_typing = false;
	} else if (key == KEY_BACKSPACE || key == '\b' || key == 0x7f) {
		const char *last = g_utf8_find_prev_char(filter->str, filter->str + filter->len);

		g_string_truncate(filter, last ? last - filter->str : 0);
	} else if (key >= ' ' && key <= G_MAXUINT8) {
		g_string_append_c(filter, (char)key);
	}
	screen->first_row = 0;
}

static void handle_key(struct screen *screen, int key)
{
	int page = LINES - HEADER_LINES - 1;

	screen->first_row += (key == KEY_DOWN) - (key == KEY_UP) +
			     page * ((key == KEY_NPAGE) - (key == KEY_PPAGE));
	screen->shows_threads ^= key == 't' || key == '\t';
	screen->is_paused ^= key == ' ' || key == 'p';
	screen->is_typing = key == '/';
	screen->order = (screen->order + (key == 's')) % TOP_ORDERS;
	screen->frames = (screen->frames + (key == 'f')) % VIEW_KINDS;
	if (key == '/' || key == ESCAPE)
		g_string_truncate(screen->filter, 0);
}

bool screen_take_keys(struct screen *screen)
{
	struct winsize size;
	bool changed = false;

	/* Poll the size, because SIGWINCH may have been delivered to another thread. */
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row &&
	    is_term_resized(size.ws_row, size.ws_col))
		resizeterm(size.ws_row, size.ws_col);
	for (int key; (key = getch()) != ERR; changed = true) {
		if (screen->is_typing)
			edit_filter(screen, key);
		else if (key == 'q')
			return false;
		else
			handle_key(screen, key);
	}
	if (changed || !screen->title)
		draw(screen);
	return true;
}
