/* transect doctor: tries each kernel feature and privilege, and says how to fix what fails. */
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/bpf/attach/uretprobe_safety.h"
#include "backend/bpf/backend.h"
#include "backend/bpf/load/program_symbols.h"
#include "backend/ptrace/sample_timer.h"
#include "base/clock.h"
#include "base/file/handle.h"
#include "base/privilege.h"
#include "base/procfs.h"
#include "cli/commands.h"
#include "cli/diagnosis/process_check.h"
#include "cli/options/messages.h"
#include "cli/options/target.h"
#include "inject/shim_file.h"
#include "process/modules.h"
#include "recording/escape.h"
#include "symbolize/kernel_names.h"

static const char introduction[] =
	"usage: transect doctor [-p PID]\n"
	"\n"
	"Tries each kernel feature and privilege that transect uses, and says how to get what is "
	"missing.\n"
	"\n"
	"Examples:\n"
	"  sudo transect doctor\n"
	"  transect doctor -p 185      and whether that process can be profiled\n";

static const struct option_spec doctor_options[] = {
	{ "pid", 'p', "PID,...", option_ids, 0, "check these processes too" },
	{ 0 },
};

/* Prints a check's result. `problem` is NULL, or a cause and a remedy on a line each. */
static bool print_check(const char *what, const char *problem)
{
	g_auto(GStrv) lines = g_strsplit(problem ?: "", "\n", 3);
	g_autoptr(GString) text = g_string_new(problem ? "  no   " : "  yes  ");

	escape_append(text, what, "");
	for (int line = 0; line < 2 && lines[line]; line++) {
		g_string_append(text, line ? "\n       " : ": ");
		escape_append(text, lines[line], "");
	}
	puts(text->str);
	return !problem;
}

static bool ignore_event(void *context, const struct record_header *record, size_t size)
{
	return true;
}

/* Opens the BPF backend on our own pid without starting it. `event` and `examine` may be NULL. */
static bool try_bpf(const char *what, unsigned int features, const struct event *event,
		    const char *(*examine)(struct backend_probes probes))
{
	g_autoptr(GArray) self = g_array_append_vals(g_array_new(false, false, sizeof(pid_t)),
						     &(pid_t){ getpid() }, 1);
	struct backend_config config = { .target.pids = self,
					 .cpu = -1,
					 .user_stacks = true,
					 .count_slots = 1,
					 .stack_slots = 1,
					 .ring_bytes = 1 << 16,
					 .features = features,
					 .period_ns = NS_PER_SECOND,
					 .event = event };
	struct backend_context context = { &config, process_table_new(), { ignore_event } };
	g_autoptr(GError) error = NULL;
	struct backend backend = bpf_backend_open(&context, &error);
	bool works = print_check(what, error	 ? error->message
				       : examine ? examine(backend.probes)
						 : NULL);

	if (backend.ops)
		backend.ops->free(backend.state);
	process_table_free(context.processes);
	return works;
}

/* Attaches a uprobe to our own ELF entry point, which does not run again. */
static const char *try_uprobe(struct backend_probes probes)
{
	AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct binary *binary = binary_open(fd);
	struct heap_site site = { .role = HEAP_SHUTDOWN };
	bool works = binary &&
		     binary_file_offset(binary, elf64_getehdr(binary_elf(binary))->e_entry,
					(u64 *)&site.offset) &&
		     probes.ops->attach_heap(probes.state, getpid(), fd, &site, 1);
	bool is_refused = errno == EACCES || errno == EPERM;

	binary_free(binary);
	return works ? NULL
	       : is_refused
		       ? "this kernel allows them only with CAP_SYS_ADMIN\nRun transect with sudo."
		       : "the kernel has none\nIt needs CONFIG_UPROBE_EVENTS.";
}

static bool check_bpf(void)
{
	struct event event = { "cycles",
			       EVENT_COUNTER,
			       .type = PERF_TYPE_HARDWARE,
			       .number = PERF_COUNT_HW_CPU_CYCLES,
			       .every = NS_PER_SECOND,
			       .weight_argument = -1 };

	if (!try_bpf("BPF and timers, for profile, top and dump", FEATURE_TIMER, NULL, NULL))
		return false;
	try_bpf("Scheduler and block tracepoints, for timeline and waiting time",
		FEATURE_WAITS | FEATURE_TIMELINE, NULL, NULL);
	try_bpf("Probes on functions, for alloc, -e uprobe and static probes", FEATURE_HEAP, NULL,
		try_uprobe);
	try_bpf("Hardware counters, for -e cycles", FEATURE_EVENT, &event, NULL);

	struct kernel_names *names = kernel_names_new((struct program_lister){
		.list = bpf_programs_list, .has_newer = bpf_programs_are_newer });

	print_check("Names of kernel frames",
		    kernel_names_are_hidden(names) ? "the kernel hides its addresses\nThey need "
						     "CAP_SYSLOG, and kernel.kptr_restrict below 2."
						   : NULL);
	kernel_names_free(names);
	return true;
}

static const char *try_ptrace(void)
{
	pid_t child = fork();

	if (!child) {
		privilege_drop_in_child();
		_exit(raise(SIGSTOP));
	}
	if (child > 0)
		waitpid(child, NULL, WUNTRACED);

	bool works = child > 0 && ptrace(PTRACE_SEIZE, child, NULL, 0) == 0;

	if (child > 0) {
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
	return works ? NULL
		     : "the kernel refuses it\nAllow ptrace in any seccomp filter or security "
		       "module.";
}

static void check_without_bpf(void)
{
	long scope = procfs_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
	bool is_root = !geteuid();
	const char *refusal = try_ptrace();
	g_autoptr(GError) error = NULL;
	g_autofree char *shim = shim_file_provide(false, &error);

	print_check("ptrace of a launched command, for profile, top and alloc without BPF",
		    scope >= 2 + is_root
			    ? "kernel.yama.ptrace_scope forbids it\nLower that to 1, or use BPF."
			    : refusal);
	print_check("ptrace of a running process, for --inject, and -p without BPF",
		    scope >= 1 + 2 * is_root
			    ? "kernel.yama.ptrace_scope forbids it\nRun transect with "
			      "sudo, with that below 3; or launch the program."
			    : refusal);
	print_check("Perf events on one's own threads, for even samples without BPF",
		    sample_timer_has_perf_events()
			    ? NULL
			    : "the kernel refuses them\nSet kernel.perf_event_paranoid to 2, and "
			      "allow perf_event_open in any seccomp filter.");
	print_check("A place for the shim, for trace and alloc", shim ? NULL : error->message);
}

static char *find_unreadable(const struct module_list *modules)
{
	for (guint index = 0; index < modules->files->len; index++)
		if (modules_at(modules, index)->fd < 0 &&
		    !mapping_is_memory(modules_at(modules, index)->path))
			return g_strdup_printf(
				"%s cannot be opened, so its code has no names\nA file that has "
				"been deleted or replaced takes root to read.",
				modules_at(modules, index)->path);
	return NULL;
}

static void check_known_runtime(const struct module_list *modules)
{
	print_check(modules->runtime->name, runtime_caveat(modules->runtime));
	if (!modules->runtime->hidden_threads)
		return;

	g_autofree char *hidden = process_check_hidden_threads(modules);

	print_check("All its threads, for dump, timeline and waiting time", hidden);
}

static void check_runtimes(const struct module_list *modules)
{
	const struct unread_runtime *unread = process_check_find_unread(modules);

	if (modules->runtime) {
		check_known_runtime(modules);
	} else if (unread && !modules->refusal) {
		g_autofree char *what = g_strconcat("Functions that run in ", unread->name, NULL);
		g_autofree char *problem = process_check_unread(modules, unread);

		print_check(what, problem);
	} else {
		g_autofree char *titles = runtime_list_titles("nor");
		g_autofree char *unknown = g_strconcat("it runs neither ", titles, NULL);
		g_autofree char *refusal =
			g_strconcat(modules->refusal ?: unknown,
				    "\nIt gets native stacks. docs/languages.md "
				    "lists the interpreters that transect knows.",
				    NULL);

		print_check("Script frames", refusal);
	}
}

static bool check_process(pid_t pid)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(ModuleList) modules =
		target_check_process(pid, &error) ? modules_read(pid) : NULL;
	g_autofree char *tracer = procfs_status(pid, "TracerPid");

	printf("\nProcess %d\n", pid);
	if (!print_check(
		    "Its mappings",
		    modules ? NULL
		    : error ? error->message
			    : "they may not be read\nRun transect with sudo, or as its user.") ||
	    !modules)
		return false;

	g_autofree char *unreadable = find_unreadable(modules);
	g_autofree char *descendants = process_check_descendants(pid);

	print_check("Its files", unreadable);
	check_runtimes(modules);
	print_check("It does its work itself", descendants);
	print_check("Free for ptrace",
		    tracer && !g_str_equal(tracer, "0")
			    ? "a debugger or strace is attached to it\nDetach that "
			      "first, to inject or to do without BPF."
			    : NULL);
	print_check("Safe for alloc --exact",
		    uretprobes_are_safe(pid)
			    ? NULL
			    : "on this kernel, its seccomp filter would make it "
			      "crash\nSample with --inject, or upgrade the kernel.");
	return true;
}

int command_doctor(int count, char **arguments)
{
	g_autoptr(GArray) pids = NULL;
	const struct option_group group = { "Options", doctor_options, &pids };
	struct command_line line = { "doctor", introduction, &group, 1 };
	g_autoptr(GError) error = NULL;
	bool is_parsed = options_parse(&line, count, arguments, &error),
	     has_more = line.positionals->len || line.command, all_exist = true;
	struct utsname system;

	g_ptr_array_unref(line.positionals);
	if (is_parsed && has_more)
		usage_error(&error, "doctor takes only -p PID");
	if (error || line.help_shown)
		return error ? message_fail(error) : EXIT_SUCCESS;
	uname(&system);
	printf("Linux %s, as user %u\n", system.release, geteuid());
	if (!print_check("/proc", procfs_check(&error) ? NULL : error->message))
		return EXIT_FAILURE;
	if (!check_bpf())
		puts("       Meanwhile profile, top, dump, and launched trace and alloc do without "
		     "it.");
	if (privilege_is_confined())
		print_check(
			"Other users' processes, cgroups and the whole machine",
			"file capabilities reach only your own processes\nRun transect with sudo.");
	check_without_bpf();
	for (guint index = 0; pids && index < pids->len; index++)
		all_exist &= check_process(g_array_index(pids, pid_t, index));
	return all_exist ? EXIT_SUCCESS : EXIT_FAILURE;
}
