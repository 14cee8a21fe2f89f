/*
 * The names by which threads are summed for people, as at the root of a flame graph. Each is the
 * thread's shown name, unless the program numbers many threads alike: a server with a thread for
 * each request then has the one name "Thread-* (serve)", and not thousands.
 */
#pragma once

#include "recording/recording.h"

typedef struct thread_groups ThreadGroups;

/* The recording is borrowed. Threads that are added later are not covered. */
struct thread_groups *thread_groups_new(const struct recording *recording);
void thread_groups_free(struct thread_groups *groups); /* accepts NULL */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ThreadGroups, thread_groups_free)

/* Valid until the groups are freed. */
const char *thread_groups_name(const struct thread_groups *groups, uint32_t id);

/* A new string with "*" for each number in `name`. */
char *thread_groups_pattern(const char *name);
