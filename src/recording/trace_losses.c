#include "recording/trace_losses.h"

#include "recording/losses.h"

#define TRACE_LESS "--only and --skip trace less."

static const struct loss kinds[TRACE_LOSSES] = {
	[SHM_LOST_TABLE_FULL] = { "shm_full",
				  "times that a process had no room to count something new",
				  TRACE_LESS },
	[SHM_LOST_STACKS] = { "too_many_stacks",
			      "calls counted under their caller alone, since a process had "
			      "over a million stacks",
			      TRACE_LESS },
	[SHM_LOST_EVENTS] = { "events_too_fast",
			      "events of collections or imports lost, because they came too "
			      "fast" },
	[SHM_LOST_SLICES] = { "slices_too_fast",
			      "calls counted but not kept singly, because they came too fast",
			      "Consider a higher --slower-than." },
	[SHM_LOST_STEPS] = { "flow_too_fast",
			     "entries and returns missing from the flow, because it could not "
			     "keep up",
			     TRACE_LESS },
	[SHM_LOST_FREES] = { "too_many_live_objects",
			     "objects that do not count when freed, because too many were "
			     "alive",
			     TRACE_LESS },
	[SHM_LOST_CHILDREN] = { "child_unconnected",
				"forked children not traced, because they could not reach "
				"transect" },
	[SHM_LOST_HOOK] = { "hook_failed", "times that a hook could not be set" },
	[SHM_LOST_INTERPRETERS] = { "subinterpreters",
				    "processes with subinterpreters or Ractors, which are not "
				    "traced" },
	[SHM_LOST_LATE_CODE] = { "too_many_matching_files",
				 "files or evals not traced, because too many that match "
				 "--only were loaded",
				 "--c-methods has no such limit." },
	[SHM_LOST_SAMPLES] = { "samples_before_connection",
			       "samples lost before a new process could reach transect",
			       "A process does not wait for a transect that is stopped." },
	[SHM_LOST_THREADS] = { "too_many_traced_threads",
			       "processes with threads that are not traced, because they had "
			       "more than 4,096 at once",
			       "-L chooses threads." },
	[SHM_LOST_FILTERED] = { "new_seccomp_filter",
				"processes not followed, because they had a new seccomp "
				"filter, or no /proc to rule one out",
				"The shim's system calls might have killed them. -p with "
				"--inject checks the filter first." },
	[SHM_LOST_LIMIT] = { "address_space_limit",
			     "processes whose later events are missing, because they lowered "
			     "their limit on address space",
			     "Tracing needs a ulimit -v of at least 1,750,000." },
	[SHM_LOST_GOT_SLOTS] = { "allocator_imports_unhooked",
				 "imports of allocation functions that could not be hooked "
				 "safely, so that calls through them are missing",
				 "--exact sees them." },
	[TRACE_LOSS_UNSUPPORTED] = { "unsupported_version",
				     "processes not traced, because transect does not know their "
				     "interpreter's version",
				     "docs/languages.md lists those that it knows." },
	[TRACE_LOSS_NO_SHM] = { "no_shm",
				"processes not traced, because they could not get shared memory",
				"Check their limits on address space, file size and open files." },
	[TRACE_LOSS_TOO_MANY] = { "too_many_traced_processes",
				  "processes not traced, because too many ran at once" },
	[TRACE_LOSS_ATTACHED_LATE] = { "attached_late", "processes whose first events are missing, "
							"because they were "
							"found once they had started" },
	[TRACE_LOSS_NOT_ATTACHED] = { "attach_failed", "processes that could not be traced",
				      "-p gives the reason." },
	[TRACE_LOSS_NO_SHIM] = { "no_preload",
				 "processes not traced, because they were started without "
				 "LD_PRELOAD "
				 "or could not use it",
				 "--inject joins those that live long enough." },
	[TRACE_LOSS_FILES_LATE] = { "files_hooked_late",
				    "files whose first allocations are missing, because they were "
				    "loaded after the shim" },
	[TRACE_LOSS_NAMESPACES] = { "dlmopen_namespaces",
				    "processes with libraries loaded by dlmopen, whose allocations "
				    "are missing",
				    "--exact sees them." },
	[TRACE_LOSS_BYPASSED] = { "shim_bypassed",
				  "processes with a library whose allocations and frees are "
				  "missing, because it is bound past the shim, as by "
				  "RTLD_DEEPBIND",
				  "--inject or --exact sees them." },
	[TRACE_LOSS_DAMAGED] = { "shm_overwritten",
				 "rows left out, because the process had overwritten them" },
	[TRACE_LOSS_UNTIMED_CALLS] = { "too_many_unfinished_calls",
				       "unfinished calls missing from latencies and slow calls, "
				       "because too many were under way",
				       TRACE_LESS },
	[TRACE_LOSS_EVENTS_NOT_KEPT] = { "too_many_events", "collections or imports not kept, "
							    "beyond the first 500,000" },
};

static bool has_runtime(const struct recording *recording, const char *prefix)
{
	for (guint index = 0; index < recording->runtimes->len; index++)
		if (g_str_has_prefix(recording->runtimes->pdata[index], prefix))
			return true;
	return false;
}

/* If several languages word this loss, use the last whose runtime was seen, or else the first. */
static struct loss describe(const struct recording *recording, unsigned int kind)
{
	struct loss loss = kinds[kind];

	for (size_t index = 0; languages[index]; index++) {
		const struct trace_texts *texts = languages[index]->trace_texts;

		if (texts && texts->losses[kind].code &&
		    (!loss.code || has_runtime(recording, texts->runtime_prefix)))
			loss = texts->losses[kind];
	}
	return loss;
}

void trace_losses_add(struct recording *recording, unsigned int kind, uint64_t count)
{
	if (kind == SHM_LOST_BLOCKS) {
		losses_add(recording, EVENTS_BLOCKS_UNFOLLOWED, count);
	} else if (count) {
		struct loss loss = describe(recording, kind);

		loss.effect = LOSS_EVENTS;
		loss.count = count;
		recording_add_loss(recording, &loss);
	}
}

void trace_losses_add_notes(struct recording *recording, uint32_t notes)
{
	for (size_t index = 0; languages[index]; index++) {
		const struct trace_texts *texts = languages[index]->trace_texts;

		for (size_t at = 0; texts && texts->notes[at].text; at++)
			if (notes & texts->notes[at].flag)
				recording_add_note(recording, texts->notes[at].text);
	}
}

static const char *find_code(const struct loss losses[TRACE_LOSSES], const char *reason)
{
	for (size_t kind = 0; kind < TRACE_LOSSES; kind++)
		if (!g_strcmp0(reason, losses[kind].reason))
			return losses[kind].code;
	return NULL;
}

const char *trace_losses_code_of(const char *reason)
{
	const char *code = find_code(kinds, reason);

	for (size_t index = 0; languages[index] && !code; index++)
		if (languages[index]->trace_texts)
			code = find_code(languages[index]->trace_texts->losses, reason);
	return code;
}
