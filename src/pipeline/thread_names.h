/*
 * Keeps the names that programs give their threads, by reading the interpreter's objects.
 *
 * A thread is read as soon as it is seen, since its samples may arrive after it has gone. It is
 * then read again at growing intervals, first until it has a name, and then in case that changes.
 * Each step reads for a short time only. What was recorded before a name was known gets it later.
 */
#pragma once

#include "base/poll.h"
#include "process/table.h"

struct thread_names;

/* Both are borrowed. */
struct thread_names *thread_names_new(struct recording *recording, struct process_table *processes);

/* These do nothing, and know no name, if `names` is NULL. */
void thread_names_free(struct thread_names *names);

/*
 * Has a thread read at the next step, unless it is known or its process has no interpreter. One
 * that `is_starting` cannot have a name yet, and is read a moment later.
 */
void thread_names_watch(struct thread_names *names, pid_t pid, pid_t tid, bool is_starting);

/* The same, and a known thread without a name is read again too, since it may just have got one. */
void thread_names_recheck(struct thread_names *names, pid_t pid, pid_t tid);

/*
 * As thread_names_watch(), and returns its name for an event at which the kernel's was `comm`; or
 * NULL. It is valid until the next call of any of these functions.
 */
const char *thread_names_get(struct thread_names *names, pid_t pid, pid_t tid, const char *comm);

void thread_names_prepare_wait(const struct thread_names *names, struct poll_set *set);
void thread_names_step(struct thread_names *names);

/* Looks for changes, before a collection. Returns true if that must not be put off. */
bool thread_names_refresh(struct thread_names *names);

/*
 * After a collection: names the recording's recent threads and lifetimes, and lets changed names
 * take effect. With `is_last`, it first reads all threads that have yet to be read.
 */
void thread_names_update(struct thread_names *names, bool is_last);

/* Call it after the recording's threads have got new ids. */
void thread_names_compact(struct thread_names *names);
