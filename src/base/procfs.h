/*
 * Queries about processes and threads, answered from /proc. A list of them is a new array of pid_t,
 * which is empty if they cannot be read.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Fails unless /proc is mounted for our own PID namespace, which all other code assumes. */
bool procfs_check(GError **error);

GArray *procfs_processes(void);
GArray *procfs_threads(pid_t pid);

/* The process that a thread belongs to, or 0 if there is no such thread. */
pid_t procfs_process_of(pid_t tid);

/* 0 if the process has no parent, or no longer exists. */
pid_t procfs_parent_of(pid_t pid);

/* False once a thread has exited, even while it is a zombie. */
bool procfs_thread_is_alive(pid_t tid);

/* A live thread to inspect the process by, since its main thread may have exited; else `pid`. */
pid_t procfs_live_thread(pid_t pid);

/* Whether the process is gone, or so late in its exit that it has no /proc/PID/root. */
bool procfs_is_ending(pid_t pid);
/*
 * Whether the process with this procfs_start_ticks() still exists and has not begun to exit. This
 * notices an exit earlier than procfs_is_ending(): from the moment that SIGKILL is pending.
 */
bool procfs_is_still_running(pid_t pid, uint64_t start_ticks);

/* Whether the pid is in use, if only by a zombie. */
bool procfs_exists(pid_t pid);

/* A signal set in /proc/PID/status, such as "SigBlk", with bit 0 for signal 1; or 0. */
uint64_t procfs_signal_set(pid_t tid, const char *name);
bool procfs_has_signal(pid_t tid, const char *name, int number);

/* Whether the signal is set to SIG_IGN or, if it is ignored by default, has no handler. */
bool procfs_ignores_signal(pid_t tid, int number);

/* A field of /proc/PID/status, for the caller to free; or NULL. */
char *procfs_status(pid_t tid, const char *name);
/* The last number in such a field, or `fallback`. */
long procfs_status_number(pid_t tid, const char *name, long fallback);

struct procfs_thread {
	char name[16], state;
	uint64_t stack_start; /* the process's initial stack pointer */
	uid_t uid;
	gid_t gid;
	int last_cpu; /* where it last ran, or -1 */
};

/* Reads /proc/TID/task/TID/stat. Returns false, and leaves `thread` alone, on failure. */
bool procfs_read_thread(pid_t tid, struct procfs_thread *thread);

/* A thread's CPU time as of the last scheduler tick or context switch, or 0. */
uint64_t procfs_cpu_ns(pid_t tid);

struct procfs_cpu_times {
	uint64_t own_ns; /* of all its threads, in whole clock ticks */
	uint64_t reaped_ns; /* of the descendants that it has waited for */
	uint64_t start_ticks; /* as procfs_start_ticks() */
};

/* Returns false if the process no longer exists. */
bool procfs_cpu_times(pid_t pid, struct procfs_cpu_times *times);

/* A thread's id in its own PID namespace, or -1. */
pid_t procfs_namespace_tid(pid_t tid);

/* The start time in clock ticks, which distinguishes processes that reuse a pid; or 0. */
uint64_t procfs_start_ticks(pid_t pid);

/* False only if the process is known to be in a different network namespace. */
bool procfs_shares_network(pid_t pid);

/*
 * The kernel reports a chrooted process's paths relative to our root. procfs_root() returns the
 * prefix to remove, for the caller to free, or NULL if there is none. procfs_strip_root() removes
 * it, and returns a pointer into `path`.
 */
char *procfs_root(pid_t pid);
const char *procfs_strip_root(const char *root, const char *path);

/* The working directory in the process's root, with a final slash, or NULL. The caller frees it. */
char *procfs_directory(pid_t pid);

/* The arguments joined by spaces, or NULL. The caller frees the string. */
char *procfs_command_line(pid_t pid);

struct procfs_memory {
	uint64_t virtual_bytes, rss_bytes;
	uint64_t data_bytes; /* private writable memory: the heap and stacks */
};

/* Leaves `memory` unchanged if the process has exited. */
void procfs_memory(pid_t pid, struct procfs_memory *memory);

/* The inode number of /proc/PID/exe, or 0. */
ino_t procfs_program(pid_t pid);

struct procfs_identity {
	pid_t own_pid; /* in the process's own PID namespace */
	uid_t uid; /* its fsuid */
	int64_t started_unix_ns; /* early by up to a clock tick */
};

/* Returns false if the process no longer exists. */
bool procfs_identify(pid_t pid, struct procfs_identity *identity);

bool procfs_list_has(const GArray *ids, pid_t id);

/* The online CPUs, as a new array of int. */
GArray *procfs_online_cpus(void);

/* A file's text, for the caller to free; or NULL. */
char *procfs_read_file(const char *path);

/* The number in a file such as /proc/sys/kernel/perf_event_paranoid, or `fallback`. */
long procfs_read_number(const char *path, long fallback);

/* In procfs_search.c. */

/* The processes in the cgroup at `directory` and in its descendants. */
GArray *procfs_cgroup_processes(const char *directory);

/* Appends the current descendants of the processes in `pids`. */
void procfs_add_descendants(GArray *pids);

/*
 * The same from /proc/PID/task/TID/children, if the kernel has it, without scanning every process.
 * It may miss a child while a sibling exits.
 */
void procfs_add_descendants_quickly(GArray *pids);

/* The processes, other than ours, whose executable is `file`. */
GArray *procfs_processes_running(const struct stat *file);
