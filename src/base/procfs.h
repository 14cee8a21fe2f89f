/* What /proc tells of processes and threads. Each list is a new array of pid_t, perhaps empty. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Fails unless /proc is mounted and has the ids of our own PID namespace, as all else assumes. */
bool procfs_check(GError **error);

GArray *procfs_processes(void);
GArray *procfs_threads(pid_t pid);

/* The process that a thread belongs to, or 0 if there is no such thread. */
pid_t procfs_process_of(pid_t tid);

/* 0 if it has none, or has gone. */
pid_t procfs_parent_of(pid_t pid);

/* False once a thread has exited, even if nobody has waited for it. */
bool procfs_thread_is_alive(pid_t tid);

/* A thread through which the process can be inspected: its main thread may have exited. */
pid_t procfs_live_thread(pid_t pid);

/* Whether the process has gone, or is so far into its exit that it has no root. */
bool procfs_is_ending(pid_t pid);
/* Whether the process that started then is still there, and has not begun to exit. */
bool procfs_goes_on(pid_t pid, uint64_t start_ticks);

/* Whether the id is still taken, if only by a zombie. */
bool procfs_exists(pid_t pid);

/* A set in /proc/PID/status, such as "SigBlk", with bit 0 for signal 1. Empty if it has gone. */
uint64_t procfs_signal_set(pid_t tid, const char *name);
bool procfs_has_signal(pid_t tid, const char *name, int number);

/* Whether it has set the signal to be ignored, or that is what it does by default. */
bool procfs_ignores_signal(pid_t tid, int number);

/* A field of /proc/PID/status, for the caller to free; or NULL. */
char *procfs_status(pid_t tid, const char *name);

struct procfs_thread {
	char name[16], state;
	uint64_t stack_start; /* its process's first stack pointer */
	uid_t uid;
	gid_t gid;
};

bool procfs_read_thread(pid_t tid, struct procfs_thread *thread);

/* A thread's CPU time, as of the scheduler's last tick or switch; or 0. */
uint64_t procfs_cpu_ns(pid_t tid);

/* A thread's id in its own namespace, or -1. */
pid_t procfs_own_id(pid_t tid);

/* When it started, in clock ticks, which tells it from others that had its id; or 0. */
uint64_t procfs_start_ticks(pid_t pid);

/* False only if it is known to be in another network namespace than ours. */
bool procfs_shares_network(pid_t pid);

/*
 * The kernel gives a chrooted process's paths from our root. These make them its own: the first
 * returns what to take off, or NULL, for the caller to free; the second a pointer into `path`.
 */
char *procfs_root(pid_t pid);
const char *procfs_strip_root(const char *root, const char *path);

/* Where it runs, as it sees that, with a final slash; or NULL. The caller frees it. */
char *procfs_directory(pid_t pid);

/* The arguments, with spaces between; or NULL. The caller frees them. */
char *procfs_command_line(pid_t pid);

struct procfs_memory {
	uint64_t virtual_bytes, rss_bytes;
	uint64_t data_bytes; /* private and writable: the heap, and stacks */
};

/* Leaves `memory` alone if the process has gone. */
void procfs_memory(pid_t pid, struct procfs_memory *memory);

/* The inode of the file that it runs, or 0. */
ino_t procfs_program(pid_t pid);

struct procfs_identity {
	pid_t own_pid; /* in the process's own namespace */
	uid_t uid; /* that its files get */
	int64_t started_unix_ns; /* early by up to a clock tick */
};

bool procfs_identify(pid_t pid, struct procfs_identity *identity);

bool procfs_list_has(const GArray *ids, pid_t id);

/* The CPUs that are online, as an array of int. */
GArray *procfs_online_cpus(void);

/* A file's text, for the caller to free; or NULL. */
char *procfs_read_file(const char *path);

/* The number in a file such as /proc/sys/kernel/perf_event_paranoid, or `fallback`. */
long procfs_read_number(const char *path, long fallback);

/* In procfs_search.c. */

/* The processes in a cgroup's directory and in those below it. */
GArray *procfs_cgroup_processes(const char *directory);

/* Appends the present descendants of the processes in `pids`. */
void procfs_add_descendants(GArray *pids);

/* The same without looking at every process, where the kernel allows. It may miss some as others
 * exit. */
void procfs_add_descendants_quickly(GArray *pids);

/* The processes that run the file. */
GArray *procfs_processes_running(const struct stat *file);
