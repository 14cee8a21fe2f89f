#include "base/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
#define STAT_FIELD_STATE 3
#define STAT_FIELD_FLAGS 9
#define STAT_FIELD_USER_TIME 14 /* then stime, cutime and cstime */
#define STAT_FIELD_START 22
#define STAT_FIELD_STACK 28
#define STAT_FIELD_CPU 39
/* The kernel's task flags, in STAT_FIELD_FLAGS. */
#define PF_EXITING 0x4
#define PF_SIGNALED 0x400

char *procfs_read_file(const char *path)
{
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

static GArray *numbered_entries(const char *path)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	GArray *ids = g_array_new(false, false, sizeof(pid_t));
	const char *name;

	while (directory && (name = g_dir_read_name(directory))) {
		pid_t id = (pid_t)strtol(name, NULL, 10);

		if (id > 0)
			g_array_append_val(ids, id);
	}
	return ids;
}

bool procfs_check(GError **error)
{
	/* NSpid lists one id for each PID namespace from that of the /proc mount down to ours. */
	g_autofree char *status = procfs_read_file("/proc/self/status");
	const char *ids = status ? strstr(status, "\nNSpid:\t") : NULL;

	if (ids)
		ids += strlen("\nNSpid:\t");
	if (status && (!ids || ids[strcspn(ids, "\t\n")] != '\t'))
		return true;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
		    "/proc is not that of transect's PID namespace\n"
		    "Run it under 'unshare --mount-proc', or give nsenter both --pid and --mount.");
	return false;
}

GArray *procfs_processes(void)
{
	return numbered_entries("/proc");
}

GArray *procfs_threads(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);

	return numbered_entries(path);
}

/* The kernel escapes newlines in the Name field, so a thread's name cannot forge a field. */
char *procfs_status(pid_t tid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", tid);
	g_autofree char *text = procfs_read_file(path);
	g_autofree char *label = g_strdup_printf("\n%s:\t", name);
	const char *field = text ? strstr(text, label) : NULL;

	if (!field)
		return NULL;
	field += strlen(label);
	return g_strndup(field, strcspn(field, "\n"));
}

long procfs_status_number(pid_t tid, const char *name, long fallback)
{
	g_autofree char *field = procfs_status(tid, name);

	return field ? strtol(strrchr(field, '\t') ?: field, NULL, 10) : fallback;
}

bool procfs_list_has(const GArray *ids, pid_t id)
{
	for (guint index = 0; index < ids->len; index++)
		if (g_array_index(ids, pid_t, index) == id)
			return true;
	return false;
}

pid_t procfs_process_of(pid_t tid)
{
	return (pid_t)procfs_status_number(tid, "Tgid", 0);
}

pid_t procfs_parent_of(pid_t pid)
{
	return (pid_t)procfs_status_number(pid, "PPid", 0);
}

bool procfs_thread_is_alive(pid_t tid)
{
	g_autofree char *state = procfs_status(tid, "State");

	return state && state[0] != 'Z' && state[0] != 'X';
}

pid_t procfs_live_thread(pid_t pid)
{
	if (procfs_thread_is_alive(pid))
		return pid;

	g_autoptr(GArray) threads = procfs_threads(pid);

	/* The oldest thread is the least likely to exit soon. */
	for (guint index = 0; index < threads->len; index++)
		if (procfs_thread_is_alive(g_array_index(threads, pid_t, index)))
			return g_array_index(threads, pid_t, index);
	return pid;
}

bool procfs_exists(pid_t pid)
{
	return pid > 0 && (kill(pid, 0) == 0 || errno != ESRCH);
}

uint64_t procfs_cpu_ns(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/schedstat", tid, tid);

	return procfs_read_number(path, 0);
}

pid_t procfs_namespace_tid(pid_t tid)
{
	return (pid_t)procfs_status_number(tid, "NSpid", -1);
}

uint64_t procfs_signal_set(pid_t tid, const char *name)
{
	g_autofree char *field = procfs_status(tid, name);

	return field ? strtoull(field, NULL, 16) : 0;
}

bool procfs_has_signal(pid_t tid, const char *name, int number)
{
	return procfs_signal_set(tid, name) >> (number - 1) & 1;
}

bool procfs_ignores_signal(pid_t tid, int number)
{
	if (number == SIGCHLD || number == SIGURG || number == SIGWINCH)
		return !procfs_has_signal(tid, "SigCgt", number);
	return procfs_has_signal(tid, "SigIgn", number);
}

bool procfs_shares_network(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/net", procfs_live_thread(pid));
	struct stat theirs, ours;

	return stat(path, &theirs) < 0 || stat("/proc/self/ns/net", &ours) < 0 ||
	       theirs.st_ino == ours.st_ino;
}

static char *read_link(pid_t pid, const char *name)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/%s", procfs_live_thread(pid), name);

	return g_file_read_link(link, NULL);
}

char *procfs_root(pid_t pid)
{
	g_autofree char *root = read_link(pid, "root");

	return root && root[0] && root[1] ? g_steal_pointer(&root) : NULL;
}

const char *procfs_strip_root(const char *root, const char *path)
{
	return root && g_str_has_prefix(path, root) && path[strlen(root)] == '/'
		       ? path + strlen(root)
		       : path;
}

char *procfs_directory(pid_t pid)
{
	g_autofree char *root = procfs_root(pid), *link = read_link(pid, "cwd");
	g_autofree char *path = link ? g_strconcat(link, "/", NULL) : NULL;

	return path ? g_strdup(procfs_strip_root(root, path)) : NULL;
}

static bool read_statm(pid_t tid, struct procfs_memory *memory)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/statm", tid);
	g_autofree char *text = procfs_read_file(path);
	uint64_t pages[6] = { 0 }, page_bytes = sysconf(_SC_PAGESIZE);
	char *at = text;

	for (size_t index = 0; at && index < G_N_ELEMENTS(pages); index++)
		pages[index] = strtoull(at, &at, 10);
	if (pages[0])
		*memory = (struct procfs_memory){ pages[0] * page_bytes, pages[1] * page_bytes,
						  pages[5] * page_bytes };
	return pages[0];
}

void procfs_memory(pid_t pid, struct procfs_memory *memory)
{
	if (!read_statm(pid, memory))
		read_statm(procfs_live_thread(pid), memory);
}

ino_t procfs_program(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/exe", procfs_live_thread(pid));
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

bool procfs_is_ending(pid_t pid)
{
	pid_t tid = procfs_live_thread(pid);
	g_autofree char *path = g_strdup_printf("/proc/%d/root", tid);

	/* EACCES is for a process that we may not inspect, and for one that was just reaped. */
	return access(path, F_OK) < 0 && (errno != EACCES || !procfs_thread_is_alive(tid));
}

char *procfs_command_line(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", procfs_live_thread(pid));
	char *text = NULL;
	size_t size = 0;

	if (!g_file_get_contents(path, &text, &size, NULL))
		return NULL;
	for (size_t index = 0; index < size; index++)
		if (!text[index])
			text[index] = ' ';
	return g_strchomp(text);
}

/* Finds a field after the name, which may itself contain spaces and parentheses; or NULL. */
static const char *find_stat_field(const char *text, int wanted)
{
	const char *at = text ? strrchr(text, ')') : NULL;

	for (int field = STAT_FIELD_STATE; at && field <= wanted; field++)
		at = strchr(at + 1, ' ');
	return at;
}

static bool read_stat_field(pid_t pid, int wanted, uint64_t *value)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
	g_autofree char *text = procfs_read_file(path);
	const char *at = find_stat_field(text, wanted);

	*value = at ? strtoull(at, NULL, 10) : 0;
	return at;
}

uint64_t procfs_start_ticks(pid_t pid)
{
	uint64_t ticks;

	return read_stat_field(pid, STAT_FIELD_START, &ticks) ? MAX(ticks, 1) : 0;
}

bool procfs_cpu_times(pid_t pid, struct procfs_cpu_times *times)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
	g_autofree char *text = procfs_read_file(path);
	const char *start = find_stat_field(text, STAT_FIELD_START);
	char *at = (char *)find_stat_field(text, STAT_FIELD_USER_TIME);
	uint64_t ticks[4], tick_ns = NS_PER_SECOND / sysconf(_SC_CLK_TCK);

	if (!start)
		return false;
	for (size_t index = 0; index < G_N_ELEMENTS(ticks); index++)
		ticks[index] = strtoull(at, &at, 10);
	*times = (struct procfs_cpu_times){ (ticks[0] + ticks[1]) * tick_ns,
					    (ticks[2] + ticks[3]) * tick_ns,
					    MAX(strtoull(start, NULL, 10), 1) };
	return true;
}

bool procfs_is_still_running(pid_t pid, uint64_t start_ticks)
{
	pid_t tid = procfs_live_thread(pid);
	uint64_t flags;

	/* When a process exits, the kernel sends SIGKILL to each of its other threads. */
	if (procfs_has_signal(tid, "SigPnd", SIGKILL) ||
	    !read_stat_field(tid, STAT_FIELD_FLAGS, &flags))
		return false;
	return !(flags & (PF_EXITING | PF_SIGNALED)) && procfs_start_ticks(pid) == start_ticks;
}

bool procfs_identify(pid_t pid, struct procfs_identity *identity)
{
	int64_t start_ticks = (int64_t)procfs_start_ticks(pid);
	struct timespec uptime;

	if (!start_ticks)
		return false;
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	identity->own_pid = procfs_namespace_tid(pid);
	identity->uid = (uid_t)procfs_status_number(procfs_live_thread(pid), "Uid", -1);
	identity->started_unix_ns = (g_get_real_time() * 1000) -
				    (uptime.tv_sec * (int64_t)NS_PER_SECOND + uptime.tv_nsec) +
				    start_ticks * ((int64_t)NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	return identity->own_pid > 0;
}

GArray *procfs_online_cpus(void)
{
	g_autofree char *text = procfs_read_file("/sys/devices/system/cpu/online");
	GArray *cpus = g_array_new(false, false, sizeof(int));

	/* "0-3,8" */
	for (char *at = text; at && g_ascii_isdigit(*at); at += *at == ',') {
		int first = (int)strtol(at, &at, 10);
		int last = *at == '-' ? (int)strtol(at + 1, &at, 10) : first;

		for (int cpu = first; cpu <= last; cpu++)
			g_array_append_val(cpus, cpu);
	}
	return cpus;
}

long procfs_read_number(const char *path, long fallback)
{
	g_autofree char *text = procfs_read_file(path);

	return text ? strtol(text, NULL, 10) : fallback;
}

bool procfs_read_thread(pid_t tid, struct procfs_thread *thread)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/stat", tid, tid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[1024] = "";
	struct stat status;
	bool is_read = fd >= 0 && fstat(fd, &status) == 0 && read(fd, text, sizeof(text) - 1) > 0;
	const char *name = strchr(text, '('), *at = strrchr(text, ')');

	if (fd >= 0)
		close(fd);
	if (!is_read || !name || !at || !at[1])
		return false;

	const char *stack = find_stat_field(text, STAT_FIELD_STACK);
	const char *cpu = find_stat_field(text, STAT_FIELD_CPU);

	*thread = (struct procfs_thread){ .state = at[2],
					  .stack_start = stack ? strtoull(stack, NULL, 10) : 0,
					  .last_cpu = cpu ? (int)strtol(cpu, NULL, 10) : -1,
					  .uid = status.st_uid,
					  .gid = status.st_gid };
	g_strlcpy(thread->name, name + 1, MIN((size_t)(at - name), sizeof(thread->name)));
	return true;
}
