/* The threads of a dump, in groups that have the same state and look the same in a view. */
#pragma once

#include "recording/state/state.h"

struct dump_group {
	GPtrArray *threads; /* of struct thread_lifetime, borrowed; never empty */
	GArray *frames; /* as from view_stack() */
	enum state state;
	bool is_idle, has_own_code;
	char *phrase; /* "running, holding the GIL" */
	bool names_processes; /* the dump has several */
};

/*
 * A new array that owns its groups. Those that matter most come first, and idle ones last. With
 * `falls_back`, a thread that is not idle and has no own code is shown by its script frames, if
 * any.
 */
GPtrArray *dump_groups_new(const struct view *view, const struct recording *recording,
			   bool falls_back);

static inline const struct thread_lifetime *dump_group_first(const struct dump_group *group)
{
	return group->threads->pdata[0];
}

/*
 * New strings, which are shortened to about `bytes` by merging names that differ only in numbers,
 * and then by leaving some out. "pay-1, pay-2, 3 x app"; "5 threads (pay-*, 3 x app)".
 */
char *dump_group_list_names(const struct dump_group *group, size_t bytes);
char *dump_group_list_threads(const struct dump_group *group, size_t bytes);
