/* transect probes: lists the USDT probes of a file or a process. */
#include <errno.h>
#include <fcntl.h>

#include "base/file/handle.h"
#include "base/file/mapping.h"
#include "base/privilege.h"
#include "base/procfs.h"
#include "cli/commands.h"
#include "cli/options/messages.h"
#include "cli/options/options.h"
#include "cli/options/target.h"
#include "elf/usdt_notes.h"
#include "format/text/text_table.h"
#include "process/modules.h"
#include "recording/escape.h"
#include "runtime/runtime.h"

struct probes_command {
	GArray *pids;
	bool sites;
};

static const char introduction[] = "usage: transect probes [options] FILE\n"
				   "       transect probes [options] -p PID\n"
				   "\n"
				   "Lists static (USDT) probes, with their arguments.\n"
				   "\n"
				   "Examples:\n"
				   "  transect probes ./server\n"
				   "  sudo transect probes -p 185 --sites\n";

static const struct option_spec probes_options[] = {
	{ "pid", 'p', "PID,...", option_ids, offsetof(struct probes_command, pids),
	  "all the files that these processes run code from" },
	{ "sites", 0, NULL, option_flag, offsetof(struct probes_command, sites),
	  "each probe site, with the locations of its arguments" },
	{ 0 },
};

static bool is_in(const char *list, const char *word)
{
	g_auto(GStrv) words = g_strsplit(list, " ", -1);

	return g_strv_contains((const char *const *)words, word);
}

/* A signature counts only if it has as many arguments as the probe. */
static const char *find_signature(const struct usdt_provider *provider, const char *name,
				  guint count)
{
	for (const struct usdt_signature *known = provider->signatures; known->probes; known++) {
		g_auto(GStrv) arguments = g_strsplit(known->arguments, ",", -1);

		if (is_in(known->probes, name) && g_strv_length(arguments) == count)
			return known->arguments;
	}
	return NULL;
}

/* The names of a known probe's arguments, or NULL. */
static const char *known_arguments(const struct usdt_probe *probe, guint count)
{
	const char *own = find_signature(&usdt_own_provider, probe->name, count);

	for (const struct runtime_type *const *type = runtime_types; *type; type++)
		if ((*type)->usdt && g_str_equal((*type)->usdt->name, probe->provider))
			return own ?: find_signature((*type)->usdt, probe->name, count);
	return g_str_equal(USDT_OWN_PROVIDER, probe->provider) ? own : NULL;
}

/* A location may contain spaces, so arguments are split at the @ of "8@LOCATION -4@LOCATION". */
static char *describe_arguments(const struct usdt_probe *probe)
{
	g_auto(GStrv) parts = g_strsplit(probe->arguments, "@", -1);
	guint count = MAX(g_strv_length(parts), 1) - 1;
	const char *known = known_arguments(probe, count);

	if (known)
		return g_strdup(known);

	GString *text = g_string_new(NULL);

	for (guint index = 0; index < count; index++) {
		char *end;
		long size = strtol(strrchr(parts[index], ' ') ?: parts[index], &end, 10);

		g_string_append_printf(text, "%s%s%ld arg%u", index ? ", " : "",
				       *end == 'f' ? "float"
				       : size < 0  ? "int"
						   : "uint",
				       8 * labs(CLAMP(size, -64, 64)), index);
	}
	return g_string_free(text, false);
}

static void add_escaped(struct table *table, const char *name)
{
	g_autoptr(GString) text = g_string_new(NULL);

	escape_append(text, name, "");
	table_add_text(table, text->str);
}

static int compare_probes(const void *one_pointer, const void *other_pointer)
{
	const struct usdt_probe *one = one_pointer, *other = other_pointer;

	return strcmp(one->provider, other->provider) ?: strcmp(one->name, other->name);
}

static struct table *tabulate(GArray *probes, bool sites)
{
	const char *const columns[] = { "probe",     sites ? "address" : "sites", "semaphore",
					"arguments", sites ? "locations" : NULL,  NULL };
	struct table *table = table_new(columns);

	g_array_sort(probes, compare_probes);
	for (guint first = 0, end; first < probes->len; first = end) {
		const struct usdt_probe *probe = &g_array_index(probes, struct usdt_probe, first);
		g_autofree char *name = g_strconcat(probe->provider, ":", probe->name, NULL),
				*arguments = describe_arguments(probe);
		g_autofree char *address = g_strdup_printf("0x%llx", probe->address);

		for (end = first + 1;
		     !sites && end < probes->len && !compare_probes(probe, probe + end - first);)
			end++;
		add_escaped(table, name);
		if (sites)
			table_add_text(table, address);
		else
			table_add_integer(table, end - first);
		table_add_text(table, probe->semaphore ? "yes" : "no");
		table_add_text(table, arguments);
		if (sites)
			add_escaped(table, probe->arguments);
	}
	return table;
}

/* Returns whether the file has any probes. */
static bool list_file(const struct probes_command *command, const struct binary *binary,
		      const char *path)
{
	g_autoptr(GArray) probes = usdt_notes_list(binary);
	g_autoptr(Table) table = tabulate(probes, command->sites);
	g_autoptr(GString) title = g_string_new(NULL);
	static bool is_first = true;

	if (!probes->len)
		return false;
	escape_append(title, path, "");
	printf("%s%s\n", is_first ? "" : "\n", title->str);
	text_table_write_columns(table, NULL, NULL, stdout);
	is_first = false;
	return true;
}

static void warn_no_probes(const char *name)
{
	g_autofree char *titles = runtime_list_titles("or");

	g_message("%s has no static probes\ntransect trace --probes gives them to any %s.", name,
		  titles);
}

static bool list_path(const struct probes_command *command, const char *path, GError **error)
{
	int handle = open(path, O_PATH | O_CLOEXEC), code = handle < 0 ? errno : 0;
	AUTO_CLOSE int fd = handle_reopen_regular(handle, &(struct stat){ 0 });
	struct binary *binary = fd >= 0 ? binary_open(fd) : NULL;

	if (!binary)
		set_failure(error,
			    "cannot read %s: %s\nGive the path of a program or a shared library.",
			    path,
			    code     ? g_strerror(code)
			    : fd < 0 ? "it is not a readable file"
				     : "it is not an ELF file for this machine");
	else if (!list_file(command, binary, path))
		warn_no_probes(path);
	binary_free(binary);
	return binary;
}

static bool list_process(const struct probes_command *command, pid_t pid, GError **error)
{
	if (!target_check_process(pid, error))
		return false;

	g_autoptr(ModuleList) modules = modules_read(pid);
	bool has_any = false;

	if (!modules) {
		mapping_set_error(pid, errno, error);
		return false;
	}
	for (guint index = 0; index < modules->files->len; index++) {
		const struct mapped_module *file = modules_at(modules, index);

		has_any |= file->binary && list_file(command, file->binary, file->path);
	}

	g_autofree char *name = g_strdup_printf("process %d", pid);

	if (!has_any)
		warn_no_probes(name);
	return true;
}

static bool list(const struct probes_command *command, const struct command_line *line,
		 GError **error)
{
	for (char **path = line->command; path && *path; path++)
		g_ptr_array_add(line->positionals, *path);
	if (!command->pids && !line->positionals->len)
		return usage_error(error,
				   "probes needs a file or a process\nGive FILE, or -p PID.");
	if (!options_exclude(command->pids, "-p", line->positionals->len, "a file", error) ||
	    (command->pids && !procfs_check(error)))
		return false;
	for (guint index = 0; index < line->positionals->len; index++)
		if (!list_path(command, line->positionals->pdata[index], error))
			return false;
	for (guint index = 0; command->pids && index < command->pids->len; index++)
		if (!list_process(command, g_array_index(command->pids, pid_t, index), error))
			return false;
	if (fflush(stdout) != 0)
		return set_failure(error, "cannot write to stdout: %s", g_strerror(errno));
	return true;
}

int command_probes(int count, char **arguments)
{
	struct probes_command command = { 0 };
	const struct option_group groups[] = { { "Options", probes_options, &command } };
	struct command_line line = { "probes", introduction, groups, G_N_ELEMENTS(groups) };
	g_autoptr(GError) error = NULL;

	privilege_drop();
	if (options_parse(&line, count, arguments, &error) && !line.help_shown)
		list(&command, &line, &error);
	g_ptr_array_unref(line.positionals);
	g_clear_pointer(&command.pids, g_array_unref);
	return error ? message_fail(error) : EXIT_SUCCESS;
}
