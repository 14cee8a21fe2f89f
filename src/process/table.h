/*
 * The process table: the one record of which processes a capture knows, and of what code each runs.
 *
 * A backend reports fork, exec and mmap to it. The table publishes those, and exit, to observers.
 * An observer keeps its own state for a process in that process's entry, so that all parts agree on
 * when a process began and ended.
 */
#pragma once

#include "process/code_cache.h"
#include "process/identity.h"
#include "process/image.h"
#include "recording/recording.h"

#define PROCESS_OBSERVERS_MAX 16

/* One process id. If the kernel reuses the id before the entry is removed, the entry is reused. */
struct process {
	pid_t pid; /* 0 stands for the idle task, and for all outside our PID namespace */
	struct identity identity; /* see identity_read() */
	struct image *image; /* the latest; never NULL */
	struct code_cache *codes;
	bool has_exited;

	/* Private. */
	u32 exit_sweep; /* how many sweeps there had been at its exit */
	void *states[PROCESS_OBSERVERS_MAX];
};

/* Any callback may be NULL. Each gets the context that was given with the observer. */
struct process_observer {
	/* A new process, or one that was running already, for which `parent` is NULL. */
	void (*on_start)(void *context, struct process *process, const struct process *parent);
	void (*on_exec)(void *context, struct process *process);
	void (*on_map)(void *context, struct process *process, const struct mapping *mapping,
		       const struct region *region);
	/* The latest image is new or has changed, for any of those reasons or another. */
	void (*on_change)(void *context, struct process *process);
	void (*on_code)(void *context, const struct code_record *record,
			const struct snapshot *memory);
	/* The code cache will drop this key, unless the walker describes it again. */
	code_evicted_callback *on_code_evicted;
	/* Its samples may still arrive. */
	void (*on_exit)(void *context, struct process *process);
	/* At the start of a sweep. */
	void (*on_sweep)(void *context, u64 drained_ns);
	/* No more samples will arrive: frees the observer's state. Not called without state. */
	void (*on_remove)(void *context, struct process *process, void *state);
};

struct process_table;

struct process_table *process_table_new(void);
/* All observers must have been removed. */
void process_table_free(struct process_table *table);

/* Returns the observer's key, for process_state(). Both pointers are borrowed. */
unsigned int process_table_add_observer(struct process_table *table,
					const struct process_observer *observer, void *context);
/* Calls its on_remove() for each process in which it has state. */
void process_table_remove_observer(struct process_table *table, unsigned int key);

/* NULL until the observer sets it, and also if `process` is NULL. */
static inline void *process_state(const struct process *process, unsigned int key)
{
	return process ? process->states[key] : NULL;
}

/* Returns `state`. */
static inline void *process_set_state(struct process *process, unsigned int key, void *state)
{
	return process->states[key] = state;
}

/* An entry is valid until the sweep that removes it. The second adds one, without mappings. */
struct process *process_table_find(const struct process_table *table, pid_t pid);
struct process *process_table_get(struct process_table *table, pid_t pid);

/* A new array of the struct process in which an observer has state. */
GPtrArray *process_table_list(const struct process_table *table, unsigned int key);

/* Visits each process that has not exited, except 0. The callback must not change the table. */
typedef void process_callback(struct process *process, void *context);
void process_table_for_each(const struct process_table *table, process_callback *callback,
			    void *context);

/* As code_files_refusal(). */
const char *process_table_refusal(const struct process_table *table, const char *name);

/* For backends. */

/* The child starts with its parent's mappings and runtimes. */
struct process *process_table_fork(struct process_table *table, pid_t pid, struct process *parent,
				   u64 time_ns);
/* Begins an image without mappings. `time_ns` is 0 for a process that is older than the capture. */
struct process *process_table_exec(struct process_table *table, pid_t pid, u64 time_ns);
/* Adds an executable mapping, unless it is known. For `first_table`, see struct region. */
bool process_table_map(struct process_table *table, struct process *process,
		       const struct mapping *mapping, u64 time_ns, u32 first_table);
/* Adds those in /proc/PID/maps. Returns false, with errno, if that cannot be read. */
bool process_table_read_maps(struct process_table *table, struct process *process, u64 time_ns,
			     u32 first_table);
/*
 * The same, after a walk has met an unknown address. It reads less and less often while that finds
 * nothing. Returns whether any mapping was new.
 */
bool process_table_reread_maps(struct process_table *table, struct process *process,
			       u32 first_table);
/* Adds a script function that a walker has described, unless it is known. */
void process_table_add_code(struct process_table *table, struct process *process,
			    const struct code_record *record, const struct snapshot *memory);
void process_table_exit(struct process_table *table, struct process *process);
/* Finds exits by asking the kernel which ids are still taken. */
void process_table_poll_exits(struct process_table *table);

/*
 * Removes the processes that exited before the previous sweep, and frees the images, regions and
 * code that only older samples needed. Every event from before `drained_ns` must have been handled.
 */
void process_table_sweep(struct process_table *table, u64 drained_ns);
/* Whether any process has started or called exec since the last sweep, or waits to be removed. */
bool process_table_needs_sweep(const struct process_table *table);

/* Gives the process's stacks new ids, so that they are named again. */
void process_table_invalidate_stacks(struct process_table *table, struct process *process);

/* For the recording. The strings are the process's, and valid until the table next changes. */
struct process_info process_describe(struct process *process);

/* The image that was running at that time. */
struct image *process_image_at(const struct process *process, u64 time_ns);
