#include "cli/options/target.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file/cgroup.h"
#include "base/file/handle.h"
#include "base/privilege.h"
#include "base/procfs.h"
#include "cli/options/messages.h"
#include "cli/options/retype.h"
#include "cli/options/spelling.h"

#define DURATION_MAX_SECONDS 1e9
#define FIELD(name) offsetof(struct target_arguments, name)

const struct option_spec target_options[] = {
	{ "pid", 'p', "PID,...", option_ids, FIELD(pids), "these processes" },
	{ "tid", 'L', "TID,...", option_ids, FIELD(tids), "these threads" },
	{ "children", 0, NULL, option_flag, FIELD(children),
	  "with -p or --exe, present and future descendants too" },
	{ "cgroup", 0, "PATH", option_string, FIELD(cgroup), "a cgroup and those below it" },
	{ "exe", 0, "PATH", option_string, FIELD(executable),
	  "every process that runs this file, now or later" },
	{ "as-root", 0, NULL, option_flag, FIELD(as_root),
	  "under sudo, run the command as root, not as you" },
	{ 0 },
};

static bool reject_duration(const struct command_line *line, const char *text, GError **error)
{
	g_autofree char *meaning =
		spelling_of_duration(text) ?: spelling_of_separator(line->arguments, text);

	return usage_error(error, "'%s' is not a duration in seconds\n%s", text,
			   meaning ?: "A command goes after '--', and process ids after -p.");
}

/* Other profilers take -d SECONDS. Here that also sets the duration, and does something more. */
static void warn_if_after_delimited(char *const *arguments, const char *duration)
{
	for (; arguments[0] && arguments[1]; arguments++)
		if (arguments[1] == duration && g_str_equal(arguments[0], "-d"))
			g_message("-d is short for --delimited, and takes no value\n"
				  "The duration needs no option: %s is taken as the seconds.",
				  duration);
}

static bool parse_duration(struct target_arguments *target, const struct command_line *line,
			   GError **error)
{
	const GPtrArray *positionals = line->positionals;

	for (guint index = 0; index < positionals->len; index++) {
		const char *text = positionals->pdata[index];
		char *end;
		double seconds = g_ascii_strtod(text, &end);

		if (end == text || *end)
			return reject_duration(line, text, error);
		if (index)
			return usage_error(error,
					   "'%s' is a second duration\n"
					   "Several ids need commas or quotes: -p 185,186 or -p "
					   "\"$(pidof NAME)\"",
					   text);
		if (!(seconds >= 0.001 && seconds <= DURATION_MAX_SECONDS))
			return usage_error(
				error, "the duration must be from 0.001 to %.0f seconds, not %s",
				DURATION_MAX_SECONDS, text);
		target->duration_ns = (uint64_t)(seconds * NS_PER_SECOND + 0.5);
		warn_if_after_delimited(line->arguments, text);
	}
	return true;
}

bool target_check(struct target_arguments *target, const struct command_line *line, GError **error)
{
	const struct {
		bool given;
		const char *name;
	} kinds[] = { { target->pids, "-p" },
		      { target->tids, "-L" },
		      { target->cgroup, "--cgroup" },
		      { target->executable, "--exe" },
		      { line->command, "a command" } };

	target->command = line->command;
	for (size_t one = 0; one < G_N_ELEMENTS(kinds); one++)
		for (size_t other = one + 1; other < G_N_ELEMENTS(kinds); other++)
			if (!options_exclude(kinds[one].given, kinds[one].name, kinds[other].given,
					     kinds[other].name, error))
				return false;
	if (target->command && !target->command[0])
		return usage_error(error, "there is no command after '--'");
	if (target->children && !target->pids && !target->command && !target->executable)
		return usage_error(error, "--children needs -p or --exe");
	if (target->as_root && !target->command)
		return usage_error(error, "--as-root needs a command after '--'");
	return parse_duration(target, line, error);
}

bool target_check_process(pid_t pid, GError **error)
{
	pid_t process = procfs_process_of(pid);

	if (process && process != pid)
		return set_failure(
			error,
			"%d is a thread of process %d\nUse -p %d, or -L %d for the thread alone.",
			pid, process, process, pid);
	if (!procfs_thread_is_alive(procfs_live_thread(pid)))
		return set_failure(error,
				   "no such process: %d\nIt may have exited. Look for its id with "
				   "ps or pgrep.",
				   pid);
	return privilege_check_observe(pid, error);
}

static bool add_process_of(GArray *pids, pid_t tid, GError **error)
{
	pid_t pid = procfs_process_of(tid);

	if (!pid || !procfs_thread_is_alive(tid))
		return set_failure(
			error,
			"no such thread: %d\nIt may have exited. Look for its id with ps -eL.",
			tid);
	if (!procfs_list_has(pids, pid))
		g_array_append_val(pids, pid);
	return privilege_check_observe(pid, error);
}

/* For a script, the kernel executes its interpreter, so --exe would never match. */
static bool check_executable(const char *name, const char *path, GError **error)
{
	AUTO_CLOSE int fd = path ? handle_open_regular(path) : -1;
	char start[SELFMAG] = "";
	bool is_elf = fd >= 0 && read(fd, start, sizeof(start)) == SELFMAG &&
		      memcmp(start, ELFMAG, SELFMAG) == 0;

	if (!is_elf)
		set_failure(error, "%s is not a program that can be read\n%s", name,
			    start[0] == '#' ? "It is a script: give --exe its interpreter."
					    : "Give --exe the path of an executable file.");
	return is_elf;
}

bool target_require(const struct target_arguments *target, const char *name, GError **error)
{
	if (target->command || target->pids || target->tids || target->cgroup || target->executable)
		return true;
	return usage_error(error, "%s needs a target\nGive -p PID, or a command after '--'.", name);
}

static bool check_cgroup(const char *path, GError **error)
{
	AUTO_CLOSE int fd = cgroup_open(path, error);

	return fd >= 0;
}

/* A cgroup, --exe or the whole machine includes any user's processes, with no check of each. */
static bool check_confinement(const struct target_arguments *target, GError **error)
{
	if (!privilege_is_confined() || target->pids || target->tids || target->command)
		return true;
	return set_failure(error,
			   "file capabilities reach only your own processes, not %s\n"
			   "Give -p or a command, or run transect with sudo.",
			   target->cgroup	? "a cgroup"
			   : target->executable ? "all that run a file"
						: "the whole machine");
}

/* With -p $(pidof NAME), unquoted, the second of two ids becomes the duration. */
static void warn_if_duration_is_id(const struct target_arguments *target)
{
	const GArray *ids = target->tids ?: target->pids;
	uint64_t seconds = target->duration_ns / NS_PER_SECOND;
	struct procfs_thread named, other;

	if (!ids || !seconds || target->duration_ns % NS_PER_SECOND ||
	    procfs_list_has(ids, (pid_t)seconds) || !procfs_thread_is_alive((pid_t)seconds) ||
	    (!target->tids && procfs_process_of((pid_t)seconds) != (pid_t)seconds))
		return;

	pid_t last = g_array_index(ids, pid_t, ids->len - 1), id = (pid_t)seconds;
	ino_t program = procfs_program(last);
	bool has_same_name = procfs_read_thread(last, &named) && procfs_read_thread(id, &other) &&
			     g_str_equal(named.name, other.name);

	if (has_same_name || (program && program == procfs_program(id)))
		g_message("%d is taken as the duration in seconds, but is also the id of a %s of "
			  "the same program\nFor both, quote the list or use commas: %s %d,%d",
			  id, target->tids ? "thread" : "process", target->tids ? "-L" : "-p", last,
			  id);
}

bool target_open(struct target_arguments *target, const struct user *user, struct target *opened,
		 GError **error)
{
	if (!procfs_check(error) || (target->cgroup && !check_cgroup(target->cgroup, error)) ||
	    !check_confinement(target, error))
		return false;
	warn_if_duration_is_id(target);
	for (guint index = 0; target->pids && index < target->pids->len; index++)
		if (!target_check_process(g_array_index(target->pids, pid_t, index), error))
			return false;
	if (target->executable || target->command)
		target->program = g_find_program_in_path(target->executable ?: target->command[0]);
	if (target->executable && !check_executable(target->executable, target->program, error))
		return false;
	if (target->tids || target->command || target->executable)
		target->pids = g_array_new(false, false, sizeof(pid_t));
	for (guint index = 0; target->tids && index < target->tids->len; index++)
		if (!add_process_of(target->pids, g_array_index(target->tids, pid_t, index), error))
			return false;
	if (target->command) {
		if (!launch_prepare(&target->launch, target->command, target->as_root ? NULL : user,
				    target->without_input, target->variables, error))
			return false;
		g_array_append_val(target->pids, target->launch.pid);
	}
	if (target->pids && !target->executable)
		target->lifetime = lifetime_new(target->tids ?: target->pids, target->tids);

	*opened =
		(struct target){ .pids = target->pids,
				 .tids = target->tids,
				 .cgroup = target->cgroup,
				 .executable = target->executable ? target->program : NULL,
				 .program = target->program,
				 .awaits_exec = target->command,
				 .children = target->children || target->command || !target->pids };
	return true;
}

char *target_describe(const struct target_arguments *target)
{
	const GArray *ids = target->tids ?: target->pids;

	if (target->executable)
		return g_strconcat("processes of ", target->program, NULL);
	if (!ids)
		return target->cgroup ? g_strconcat("cgroup ", target->cgroup, NULL)
				      : g_strdup("all threads");

	GString *text = g_string_new(target->tids ? "TID [" : "PID [");

	for (guint index = 0; index < ids->len; index++)
		g_string_append_printf(text, "%s%d", index ? ", " : "",
				       g_array_index(ids, pid_t, index));
	return g_string_free(g_string_append_c(text, ']'), false);
}

char *target_title(const struct target_arguments *target)
{
	if (target->command)
		return g_strjoinv(" ", target->command);

	g_autofree char *line = target->pids && target->pids->len
					? procfs_command_line(g_array_index(target->pids, pid_t, 0))
					: NULL;

	return line && *line ? g_steal_pointer(&line) : target_describe(target);
}

static void retype_ids(GString *line, const char *option, const GArray *ids)
{
	if (ids && ids->len)
		shell_words_append(line, option);
	for (guint index = 0; ids && index < ids->len; index++)
		g_string_append_printf(line, "%c%d", index ? ',' : ' ',
				       g_array_index(ids, pid_t, index));
}

static void retype_path(GString *line, const char *option, const char *path)
{
	if (!path)
		return;
	shell_words_append(line, option);
	shell_words_append(line, path);
}

void target_retype(const struct target_arguments *target, GString *line)
{
	char seconds[G_ASCII_DTOSTR_BUF_SIZE];

	retype_ids(line, "-p",
		   target->command || target->executable || target->tids ? NULL : target->pids);
	retype_ids(line, "-L", target->tids);
	retype_path(line, "--cgroup", target->cgroup);
	retype_path(line, "--exe", target->executable);
	if (target->children && !target->command)
		shell_words_append(line, "--children");
	if (target->as_root)
		shell_words_append(line, "--as-root");
	if (target->duration_ns)
		shell_words_append(line,
				   g_ascii_formatd(seconds, sizeof(seconds), "%.12g",
						   (double)target->duration_ns / NS_PER_SECOND));
	if (target->command)
		shell_words_append(line, "--");
	for (char **word = target->command; word && *word; word++)
		shell_words_append(line, *word);
}

void target_clear(struct target_arguments *target)
{
	g_free(target->program);
	g_strfreev(target->variables);
	g_clear_pointer(&target->pids, g_array_unref);
	g_clear_pointer(&target->tids, g_array_unref);
	g_clear_pointer(&target->lifetime, lifetime_free);
}
