#include "cli/top/screen.h"

#include <curses.h>
#include <inttypes.h>
#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "cli/options/messages.h"
#include "format/output/describe.h"
#include "format/output/hottest.h"
#include "recording/escape.h"
#include "recording/transform/function_table.h"
#include "recording/transform/sums.h"
#include "recording/view.h"

#define HEADER_LINES 4
#define ESCAPE 27
#define ESCAPE_DELAY_MS 50
#define KEYS "q quit  t threads/functions  s sort  f frames  / filter  space pause  arrows scroll"
#define TOP_FUNCTION_HEADER " SELF%  TOTAL%  KIND    FUNCTION"
#define TOP_THREAD_HEADER "  CPU%      PID      TID  THREAD           MOSTLY IN"

enum top_order {
	TOP_BY_SELF,
	TOP_BY_TOTAL,
	TOP_BY_NAME,
	TOP_ORDERS,
};

struct top_row {
	uint64_t counts[TOP_BY_NAME];
	char *name, *line; /* copied: a paused screen outlives the recording's strings */
};

struct screen {
	SCREEN *terminal;
	/* Rows for every view, so that all keys still work while paused. */
	GArray *functions[VIEW_KINDS], *threads; /* of struct top_row; NULL at first */
	char *title, *totals;
	enum view_frames frames;
	enum top_order order;
	bool shows_threads, is_paused, is_typing;
	GString *filter;
	int first_row;
};

static void clear_row(void *entry)
{
	g_free(((struct top_row *)entry)->name);
	g_free(((struct top_row *)entry)->line);
}

static GArray *new_rows(void)
{
	GArray *rows = g_array_new(false, false, sizeof(struct top_row));

	g_array_set_clear_func(rows, clear_row);
	return rows;
}

static GArray *function_rows(const struct recording *recording, enum view_frames frames)
{
	struct function_table *table = function_table_new(recording, frames);
	GArray *rows = new_rows();

	function_table_update(table);
	for (guint index = 0; index < table->rows->len; index++) {
		const struct function_row *row = table->rows->pdata[index];
		bool has_file = row->file && row->name[0] != '[';
		struct top_row entry = {
			{ row->self, row->total },
			g_strdup(row->name),
			g_strdup_printf("%6.1f  %6.1f  %-6s  %s%s%s%s",
					describe_percent(row->self, recording->reported),
					describe_percent(row->total, recording->reported),
					row->kind, row->name, has_file ? " (" : "",
					has_file ? row->file : "", has_file ? ")" : ""),
		};

		g_array_append_val(rows, entry);
	}
	function_table_free(table);
	return rows;
}

static GArray *thread_rows(const struct recording *recording, uint64_t span_ns)
{
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_BY_TRACK });
	GArray *rows = new_rows();

	for (guint first = 0, end; first < sums->len; first = end) {
		const struct sample *samples = &g_array_index(sums, struct sample, first);
		const struct thread *thread = recording_thread(recording, samples->thread);
		uint64_t count = 0;

		for (end = first; end < sums->len && samples[end - first].thread == samples->thread;
		     end++)
			count += samples[end - first].count;

		g_autoptr(GArray) hottest = hottest_functions(recording, samples, end - first, 1);
		struct top_row entry = {
			{ count, count },
			g_strdup(thread->name),
			g_strdup_printf(
				"%6.1f %8d %8d  %-15s  %s",
				describe_percent(count * recording->metadata.period_ns, span_ns),
				thread->pid, thread->tid, thread->name,
				hottest->len ? g_array_index(hottest, struct hot_function, 0).label
					     : ""),
		};

		g_array_append_val(rows, entry);
	}
	return rows;
}

static int compare_rows(const void *one_pointer, const void *other_pointer, void *pointer)
{
	const struct top_row *one = one_pointer, *other = other_pointer;
	int order = GPOINTER_TO_INT(pointer);

	for (int step = 0; order != TOP_BY_NAME && step < 2; step++)
		if (one->counts[order ^ step] != other->counts[order ^ step])
			return one->counts[order ^ step] > other->counts[order ^ step] ? -1 : 1;
	return strcmp(one->name, other->name);
}

static void clear_contents(struct screen *screen)
{
	g_clear_pointer(&screen->threads, g_array_unref);
	for (enum view_frames frames = 0; frames < VIEW_KINDS; frames++)
		g_clear_pointer(&screen->functions[frames], g_array_unref);
	g_clear_pointer(&screen->title, g_free);
	g_clear_pointer(&screen->totals, g_free);
}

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
	clear_contents(screen);
	g_string_free(screen->filter, true);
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
	GArray *rows = screen->shows_threads ? screen->threads : screen->functions[screen->frames];
	g_autoptr(GPtrArray) lines = g_ptr_array_new();
	int height = LINES - HEADER_LINES - 1;

	if (rows)
		g_array_sort_with_data(rows, compare_rows, GINT_TO_POINTER(screen->order));
	for (guint index = 0; rows && index < rows->len; index++)
		if (strcasestr(g_array_index(rows, struct top_row, index).line, filter))
			g_ptr_array_add(lines, g_array_index(rows, struct top_row, index).line);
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
	clear_contents(screen);
	screen->threads = thread_rows(recording, span_ns);
	for (enum view_frames frames = 0; frames < VIEW_KINDS; frames++)
		screen->functions[frames] = function_rows(recording, frames);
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
