#include "cli/options/messages.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file/handle.h"
#include "format/summary/screen.h"
#include "recording/escape.h"
#include "session/launch.h"

#define PROGRAM "transect:"
#define INDENT "  "
/* What follows it, to the end of the line, is a command to copy. */
#define COMMAND_MARK "Try: "

/* The worker and the push thread print too. */
static GRecMutex lock;
static bool progress_shown;
static GString *held;

/* Breaks `line` at spaces, but not within a command. `used` columns come before it. */
static void append_wrapped(GString *text, const char *line, int used, int columns)
{
	for (const char *at = line; *at;) {
		size_t gap = strspn(at, " ");
		const char *word = at + gap;
		size_t length =
			g_str_has_prefix(word, COMMAND_MARK) ? strlen(word) : strcspn(word, " ");
		g_autofree char *piece = g_strndup(at, gap + length);
		bool breaks = at > line && length && used + screen_width(piece) > columns;
		const char *shown = breaks ? piece + gap : piece;

		g_string_append_printf(text, "%s%s", breaks ? "\n" INDENT : "", shown);
		used = (breaks ? (int)strlen(INDENT) : used) + screen_width(shown);
		at = word + length;
	}
}

static void print(const char *label, const char *message)
{
	G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&lock);
	g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
	g_autoptr(GString) text = g_string_new(NULL);
	int columns = message_columns_of(STDERR_FILENO) ?: G_MAXINT;

	message_progress(NULL);
	g_string_printf(text, "%s" PROGRAM "%s%s ", message_bold(true), label, message_bold(false));
	for (char **line = lines; *line; line++) {
		if (!**line)
			continue;

		g_autoptr(GString) escaped = g_string_new(NULL);
		size_t used = line == lines ? strlen(PROGRAM " ") + strlen(label) : strlen(INDENT);

		g_string_append(text, line == lines ? "" : INDENT);
		escape_append(escaped, *line, "");
		append_wrapped(text, escaped->str, (int)used, columns);
		g_string_append_c(text, '\n');
	}
	if (held)
		g_string_append(held, text->str);
	else
		fputs(text->str, stderr);
}

void message_hold(bool hold)
{
	if (held) {
		fputs(held->str, stderr);
		g_string_free(held, true);
	}
	held = hold ? g_string_new(NULL) : NULL;
}

int message_fail(const GError *error)
{
	/* Any step can run out of descriptors, and its usual remedy would then mislead. */
	g_autofree char *message =
		g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_MFILE)
			? g_strdup_printf("%.*s\n" HANDLE_LIMIT_REMEDY,
					  (int)strcspn(error->message, "\n"), error->message)
			: g_strdup(error->message);

	print("", message);
	if (error->domain == G_SPAWN_ERROR)
		return error->code == G_SPAWN_ERROR_NOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	return error->domain == G_OPTION_ERROR ? EXIT_USAGE : EXIT_FAILURE;
}

void message_warn(const char *message)
{
	print(" warning:", message);
}

static void print_logged(const char *domain, GLogLevelFlags level, const char *message,
			 void *unused)
{
	message_warn(message);
}

void message_init(void)
{
	g_log_set_handler(NULL, G_LOG_LEVEL_MESSAGE, print_logged, NULL);
}

bool usage_error(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
						    format, arguments));
	va_end(arguments);
	return false;
}

bool set_failure(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error,
			  g_error_new_valist(G_FILE_ERROR, G_FILE_ERROR_FAILED, format, arguments));
	va_end(arguments);
	return false;
}

bool message_is_terminal(void)
{
	return isatty(STDERR_FILENO);
}

int message_columns_of(int fd)
{
	struct winsize size;

	return ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

static bool supports_escapes(void)
{
	return message_is_terminal() && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

const char *message_bold(bool on)
{
	const char *no_color = g_getenv("NO_COLOR");

	if (!supports_escapes() || (no_color && *no_color))
		return "";
	return on ? "\033[1m" : "\033[0m";
}

void message_progress(const char *line)
{
	G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&lock);
	static int width;

	/* A background job must leave the prompt alone. */
	pid_t foreground = line ? tcgetpgrp(STDERR_FILENO) : -1;

	if (line ? !supports_escapes() || (foreground > 0 && foreground != getpgrp())
		 : !progress_shown)
		return;
	/* The cursor stays in column 0, so that a launched command's output overwrites the line. */
	width = fprintf(stderr, "\r%-*s\r", width, line ?: "") - 2;
	progress_shown = line;
}
