/* The entry point: sets up privileges, and dispatches to a subcommand. */
#include <stdio.h>

#include "base/privilege.h"
#include "base/user.h"
#include "cli/commands.h"
#include "cli/options/messages.h"
#include "cli/options/spelling.h"
#include "runtime/runtime.h"

static const struct {
	const char *name;
	int (*run)(int count, char **arguments);
	const char *purpose;
} commands[] = {
	{ "profile", command_profile, "where the time goes, as stacks" },
	{ "timeline", command_timeline, "what each process and thread did, and when" },
	{ "trace", command_trace, "exact calls, lines, collections, objects, imports" },
	{ "alloc", command_alloc, "who allocates, in what sizes, and what stays" },
	{ "top", command_top, "live view" },
	{ "dump", command_dump, "every thread's stack, now" },
	{ "report", command_report, "render a recording" },
	{ "diff", command_diff, "compare two profiles" },
	{ "probes", command_probes, "list static probes" },
	{ "doctor", command_doctor, "what works here, and how to fix what does not" },
};

static const char introduction[] =
	"usage: transect COMMAND [options]\n"
	"\n"
	"Profiles %s, with native code and the kernel, as one stack.\n"
	"Each command has its own --help.\n"
	"\n"
	"Examples:\n"
	"  sudo transect profile -o app.html -- ./app            a command, as a flame graph\n"
	"  sudo transect profile -p 185 -o app.transect 30       record a live process for 30 s\n"
	"  transect report app.transect -o app.html              and explore it anywhere\n"
	"  transect trace --calls --gc -- ./app                  exact calls and collections\n"
	"  sudo transect top -p 185                              the hottest functions, live\n";

static const char options[] = "\nOptions:\n"
			      "  -h, --help     show the help\n"
			      "      --version  show the version\n";

static void print_usage(FILE *stream)
{
	g_autofree char *titles = runtime_list_titles("and");

	fprintf(stream, introduction, titles);
	fputs("\nCommands:\n", stream);
	for (size_t index = 0; index < G_N_ELEMENTS(commands); index++)
		fprintf(stream, "  %-10s %s\n", commands[index].name, commands[index].purpose);
	fputs(options, stream);
}

static int reject_command(char *const *arguments)
{
	const char *names[G_N_ELEMENTS(commands) + 1] = { 0 };
	g_autoptr(GError) error = NULL;

	for (size_t index = 0; index < G_N_ELEMENTS(commands); index++)
		names[index] = commands[index].name;

	g_autofree char *meaning = spelling_of_command(arguments, names);

	usage_error(&error, "there is no command '%s'\n%s", arguments[0],
		    meaning ?: "See 'transect --help'.");
	return message_fail(error);
}

int main(int count, char **arguments)
{
	g_autoptr(GError) error = NULL;

	message_init();
	if (count < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (!privilege_init(arguments[count - 1], &error) || !user_check_sudo(&error))
		return message_fail(error);
	if (g_str_equal(arguments[1], "--help") || g_str_equal(arguments[1], "-h")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (g_str_equal(arguments[1], "--version")) {
		puts("transect " TRANSECT_VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t index = 0; index < G_N_ELEMENTS(commands); index++)
		if (g_str_equal(arguments[1], commands[index].name))
			return commands[index].run(count - 1, arguments + 1);
	return reject_command(arguments + 1);
}
