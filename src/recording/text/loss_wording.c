#include "recording/text/loss_wording.h"

#include "recording/text/amount.h"
#include "recording/trace_losses.h"

#define MAJOR_SHARE 0.01
/* Where there is no total to compare with, a few cut stacks are usual. */
#define MAJOR_SAMPLES 5
#define MAJOR_SHARE_OF_FEW 0.1
#define MAJOR_STACKS 20

#define PROCESSES "# {process|processes} "
#define PROCESSES_WERE "# {process was|processes were} "
#define TIMES "{once|# times}"
#define RAISE_FOR_WAITS "Raise --min-wait or --buffer-size."
#define TRACE_LESS "Trace less code with --only or --skip."
#define USE_SUDO "Run transect with sudo, so that it can use BPF."
#define ASK_WHY "Give -p PID to see why."

/* clang-format off */
static const struct loss_wording wordings[] = {
	/* Of samples. */
	{ "counts_and_ring_full", "transect's buffers in the kernel were full",
	  .remedy = "Raise --hash-storage-size or --buffer-size." },
	{ "stack_never_arrived", "the kernel counted a stack that never reached transect" },
	{ "ring_full_for_wait", "the ring buffer was full", .remedy = RAISE_FOR_WAITS },
	{ "tracer_busy", "transect was busy, and let the thread go on", .remedy = USE_SUDO },
	{ "ring_full_for_stack", "the ring buffer was full",
	  .remedy = "Raise --buffer-size or --stack-storage-size." },
	{ "user_stack_unreachable",
	  "the process is 32-bit, is in another PID namespace, or ended before it was read",
	  .remedy = "-K shows kernel stacks alone." },
	{ "kernel_stack_unavailable", "the kernel's own stack could not be read",
	  .remedy = "-U shows user stacks alone." },
	{ "not_caught_running", "the thread had stopped running before it could be sampled",
	  .remedy = USE_SUDO },
	{ "in_kernel", "the thread was in the kernel, where only BPF can sample",
	  .remedy = "Run transect with sudo." },
	{ "too_deep", "only the innermost frames of a very deep stack are kept" },
	{ "no_unwind_row", "some native code has neither unwind tables nor frame pointers" },
	{ "stack_unreadable", "the stack's memory could not be read",
	  .remedy = "If events come in bursts, raise --buffer-size." },
	{ "address_unmapped", "a return address pointed outside all known code" },
	{ "bad_unwind_row", "the unwind tables of some native code are wrong" },
	{ "code_remapped", "a library had just been loaded in the place of another" },
	{ "script_frames_changing", "the interpreter's frames were changing or could not be read" },
	{ "interpreter_unknown", "the interpreter or its thread was still starting" },
	{ "script_name_unread", "a function's name could not be read, and is shown as [unknown]" },

	/* Of sampling and waits. */
	{ "sideband_lost", "The buffer of fork, exec and mmap records overflowed " TIMES
	  ", so mappings were read again from /proc.", WEIGHT_MINOR },
	{ "timer_throttled", "The kernel throttled sampling " TIMES ", so samples are missing.",
	  WEIGHT_MAJOR, "Lower -F." },
	{ "name_maybe_stale", "Up to # {frame|frames} may have the wrong name, because a new "
	  "function had just taken an old one's address.", WEIGHT_MINOR },
	{ "sources_too_slow", "# source {file is|files are} left out, because reading took too "
	  "long.", WEIGHT_MINOR },
	{ "sources_too_many_processes", "Up to # source {file is|files are} left out, because "
	  "there were too many processes.", WEIGHT_MINOR },
	{ "short_waits", "@ of waiting is left out: waits that were shorter than --min-wait, or "
	  "began as the capture ended." },
	{ "wait_stacks_dropped", "# {wait has|waits have} no stack, because the ring buffer was "
	  "full.", WEIGHT_MAJOR, RAISE_FOR_WAITS },
	{ "too_many_threads", "# {thread is|threads are} missing, because too many ran at once.",
	  WEIGHT_MAJOR },
	{ "threads_unread", "# {thread has|threads have} no stack, because {it|they} exited or "
	  "kept changing while being read.", WEIGHT_MAJOR },
	{ "too_many_block_requests", "# disk {request is|requests are} missing, because too many "
	  "were in flight.", WEIGHT_MAJOR },
	{ "too_many_processes", "# {process is|processes are} missing, because too many ran at "
	  "once.", WEIGHT_MAJOR },
	{ "privileged_process", "# {process is|processes are} missing, because {it is|they are} "
	  "set-id or another user's.", WEIGHT_MAJOR, "Run transect with sudo." },
	{ "writes_interrupted", "Stopping the target may have cut # of its writes short, as a "
	  "signal would.", WEIGHT_MAJOR, USE_SUDO },
	{ "waits_interrupted", "# of the target's timed waits failed with EINTR, because under "
	  "ptrace even an ignored signal ends a wait.", WEIGHT_MAJOR, USE_SUDO },

	/* Of events and probes. */
	{ "bad_weight", "# {event is|events are} left out, because the --weight argument was "
	  "negative, unreadable or over 2^40.", WEIGHT_MAJOR },
	{ "probed_late", "The first events of " PROCESSES "may be missing, because probes are "
	  "attached just after a process starts.", WEIGHT_MINOR },
	{ "probed_again", "About a second of a process's events went missing " TIMES ", because "
	  "the thread that its probes were attached to exited.", WEIGHT_MAJOR },
	{ "probe_refused", "The events of " PROCESSES "are missing, because the kernel refused to "
	  "attach probes.", WEIGHT_MAJOR, ASK_WHY },
	{ "bpf_recursion_misses", "The kernel skipped # {event|events} while it handled another. "
	  "That count includes other programs' events.", WEIGHT_MINOR },
	{ "usdt_events_dropped", "# USDT {event was|events were} lost, because the ring buffer was "
	  "full.", WEIGHT_MAJOR },
	{ "usdt_arguments_unreadable", "The arguments of # USDT {event|events} could not be read.",
	  WEIGHT_MAJOR },

	/* Of allocations. */
	{ "heap_events_dropped", "# {allocation or free was|allocations or frees were} lost, "
	  "because the ring buffer was full.", WEIGHT_MAJOR,
	  "Raise --buffer-size or --sample-bytes." },
	{ "heap_tracer_busy", "# {allocation or free was|allocations or frees were} lost, because "
	  "transect was busy and let the thread go on.", WEIGHT_MAJOR, USE_SUDO },
	{ "live_blocks_full", "# {block is|blocks are} counted as allocated but not as live, "
	  "because the table of live blocks was full.", WEIGHT_MAJOR,
	  "Raise --sample-bytes or --live-blocks." },
	{ "no_malloc_symbol", "The allocations of " PROCESSES "are missing, because no malloc "
	  "symbol was found.", WEIGHT_MAJOR, "Do not strip a statically linked program." },
	{ "reserved_at_startup", "The interpreter reserved # MiB as it started, which counts as "
	  "allocated but not as live.", WEIGHT_MINOR },
	{ "heap_shim_unconnected", "The allocations of " PROCESSES "are missing, because the shim "
	  "could not connect to transect.", WEIGHT_MAJOR,
	  "The shim needs a free file descriptor, /proc, and no new seccomp filter." },
	{ "samples_before_connection", "# sampled {allocation was|allocations were} lost before a "
	  "new process had connected to transect.", WEIGHT_MAJOR,
	  "That happens while transect is stopped." },
	{ "allocator_imports_unhooked", "# {import|imports} of an allocation function could not be "
	  "hooked safely, so calls through {it|them} are missing.", WEIGHT_MAJOR },
	{ "files_hooked_late", "The first allocations of # {library|libraries} are missing, "
	  "because {it was|they were} loaded after the shim.", WEIGHT_MAJOR },
	{ "dlmopen_namespaces", "In # {process|processes}, the allocations of libraries loaded by "
	  "dlmopen are missing.", WEIGHT_MAJOR },
	{ "shim_bypassed", "In # {process|processes}, a library's allocations and frees are "
	  "missing, because it bypasses the shim, as with RTLD_DEEPBIND.", WEIGHT_MAJOR },

	/* Of traces. */
	{ "shm_full", "A process's table of counts was full " TIMES ", so something new went "
	  "uncounted.", WEIGHT_MAJOR, TRACE_LESS },
	{ "too_many_stacks", "# {call has|calls have} a caller but no whole stack, because a "
	  "process had over a million stacks.", WEIGHT_MAJOR, TRACE_LESS },
	{ "events_too_fast", "# {collection or import was|collections or imports were} lost, "
	  "because they came too fast.", WEIGHT_MAJOR },
	{ "slices_too_fast", "# {call is|calls are} in the totals but not listed, because they "
	  "came too fast.", WEIGHT_MAJOR, "Raise --slower-than." },
	{ "flow_too_fast", "# {entry or return is|entries and returns are} missing from the flow, "
	  "because they came too fast.", WEIGHT_MAJOR, TRACE_LESS },
	{ "too_many_live_objects", "# {object was|objects were} not counted when freed, because "
	  "too many were alive.", WEIGHT_MAJOR, TRACE_LESS },
	{ "child_unconnected", "# forked {child was|children were} not traced, because {it|they} "
	  "could not connect to transect.", WEIGHT_MAJOR },
	{ "hook_failed", "Setting a hook in the interpreter failed " TIMES ".", WEIGHT_MAJOR },
	{ "subinterpreters", PROCESSES "had subinterpreters or Ractors, which are not traced.",
	  WEIGHT_MAJOR },
	{ "too_many_matching_files", "# {file or eval was|files or evals were} not traced, because "
	  "too many match --only.", WEIGHT_MAJOR },
	{ "too_many_traced_threads", PROCESSES "had more than 4,096 threads at once, and the rest "
	  "were not traced.", WEIGHT_MAJOR, "Choose threads with -L." },
	{ "new_seccomp_filter", PROCESSES_WERE "not followed, because of a new seccomp filter, or "
	  "no /proc to rule one out.", WEIGHT_MAJOR,
	  "A filter could kill a process for the shim's system calls; -p with --inject checks it "
	  "first." },
	{ "address_space_limit", "The later events of " PROCESSES "are missing, because {it|they} "
	  "lowered the limit on address space.", WEIGHT_MAJOR },
	{ "unsupported_version", PROCESSES_WERE "not traced, because that version of the "
	  "interpreter is not supported.", WEIGHT_MAJOR,
	  "docs/languages.md lists the versions that are." },
	{ "no_shm", PROCESSES_WERE "not traced, because {it|they} could not create shared memory.",
	  WEIGHT_MAJOR, "Check the limits on address space, file size and open files." },
	{ "too_many_traced_processes", PROCESSES_WERE "not traced, because too many ran at once.",
	  WEIGHT_MAJOR },
	{ "attached_late", "The first events of " PROCESSES "are missing, because {it was|they "
	  "were} already running when found.", WEIGHT_MAJOR },
	{ "attach_failed", PROCESSES "could not be traced.", WEIGHT_MAJOR, ASK_WHY },
	{ "no_preload", PROCESSES_WERE "not traced, because {it|they} started without LD_PRELOAD "
	  "or could not use it.", WEIGHT_MAJOR, "Add --inject for those that live long enough." },
	{ "shm_overwritten", "# {row is|rows are} left out, because the target overwrote the "
	  "memory that it shares with transect.", WEIGHT_MAJOR },
	{ "too_many_unfinished_calls", "# unfinished {call is|calls are} missing from latencies "
	  "and slow calls, because too many were in progress.", WEIGHT_MAJOR, TRACE_LESS },
	{ "too_many_events", "# {collection or import|collections or imports} after the first "
	  "500,000 {is|are} left out.", WEIGHT_MAJOR },

	/* Of other profilers' files. */
	{ "perf_lost_records", "perf lost # {record|records} while it made this profile.",
	  WEIGHT_MAJOR },
	{ "bcc_lost_stacks", "The profiler that made this file lost # {stack|stacks}.",
	  WEIGHT_MAJOR },
	{ 0 },
};
/* clang-format on */

static const struct loss_wording *find_in(const struct loss_wording *table, const char *code)
{
	for (; table && table->code; table++)
		if (g_str_equal(table->code, code))
			return table;
	return NULL;
}

const struct loss_wording *loss_wording_find(const char *code)
{
	const struct loss_wording *wording = find_in(wordings, code);

	for (size_t index = 0; languages[index] && !wording; index++)
		if (languages[index]->trace_texts)
			wording = find_in(languages[index]->trace_texts->wordings, code);
	return wording;
}

/*
 * Elsewhere a loss counts stacks, of whatever weight: those of waits as well as samples in a
 * timeline, and those of allocations where the unit is bytes.
 */
static bool counts_in_unit(const struct recording *recording)
{
	return !recording_has_trace(recording) && !recording_is(recording, RECORDING_TIMELINE) &&
	       !recording_is(recording, RECORDING_DUMP);
}

static uint64_t total_of(const struct recording *recording, const struct loss *loss)
{
	uint64_t taken = MAX(recording->metadata.taken, recording->reported);

	if (loss->effect == LOSS_EVENTS)
		return taken + loss->count;
	if (recording_is(recording, RECORDING_TIMELINE))
		taken += recording->timeline.waits->len;
	return MAX(taken, loss->count);
}

double loss_wording_share(const struct recording *recording, const struct loss *loss)
{
	const struct loss_wording *wording = loss_wording_find(loss->code);

	if (recording_has_trace(recording) ||
	    (loss->effect == LOSS_EVENTS && (!wording || wording->weight != WEIGHT_BY_SHARE)))
		return -1;
	return (double)loss->count / (double)total_of(recording, loss);
}

bool loss_wording_is_major(const struct recording *recording, const struct loss *loss)
{
	const struct loss_wording *wording = loss_wording_find(loss->code);
	double share = loss_wording_share(recording, loss);

	if (loss->effect == LOSS_EVENTS && share < 0)
		return !wording || wording->weight == WEIGHT_MAJOR;
	if (share < 0)
		return loss->count >= MAJOR_STACKS;
	/* Any launched interpreter has a sample or two from before it was recognised. */
	if (recording_counts_samples(recording) && loss->count < MAJOR_SAMPLES &&
	    share < MAJOR_SHARE_OF_FEW)
		return false;
	return share >= MAJOR_SHARE;
}

static void append_expanded(GString *text, const char *pattern, struct unit unit, uint64_t count)
{
	g_autofree char *number = amount_number(count), *amount = amount_in_unit(unit, count);
	bool is_skipped = false;

	for (const char *at = pattern; *at; at++) {
		if (strchr("{|}", *at))
			is_skipped = *at == (count == 1 ? '|' : '{');
		else if (!is_skipped && strchr("#@", *at))
			g_string_append(text, *at == '#' ? number : amount);
		else if (!is_skipped)
			g_string_append_c(text, *at);
	}
}

/* "1.2% of the samples (35) have an incomplete stack" */
static void append_effect(GString *text, const struct recording *recording, const struct loss *loss)
{
	static const char *const of_stacks[] = {
		[LOSS_DROPPED] = "# {stack was|stacks were} lost",
		[LOSS_MISSED] = "# {stack is|stacks are} missing",
		[LOSS_PARTIAL] = "# {stack is|stacks are} incomplete",
	};
	static const char *const of_amount[] = {
		[LOSS_DROPPED] = " {was|were} lost",
		[LOSS_MISSED] = " {has|have} no stack",
		[LOSS_PARTIAL] = " {has|have} an incomplete stack",
	};
	struct unit unit = recording_unit(recording);

	if (!counts_in_unit(recording)) {
		append_expanded(text, of_stacks[loss->effect], unit, loss->count);
		return;
	}

	bool is_count = unit.scale == SCALE_OTHER;
	g_autofree char *share = amount_share(loss->count, total_of(recording, loss)),
			*subject = amount_subject(unit),
			*amount = is_count ? amount_number(loss->count)
					   : amount_in_unit(unit, loss->count);

	g_string_append_printf(text, "%s of the %s (%s)", share, subject, amount);
	append_expanded(text, of_amount[loss->effect], unit, is_count ? 2 : 1);
}

char *loss_wording_describe(const struct recording *recording, const struct loss *loss)
{
	const struct loss_wording *wording = loss_wording_find(loss->code);
	const char *remedy = wording && wording->remedy ? wording->remedy : loss->remedy;
	g_autofree char *number = amount_number(loss->count);
	GString *text = g_string_new(NULL);

	if (loss->effect != LOSS_EVENTS) {
		append_effect(text, recording, loss);
		g_string_append_printf(text, ": %s.", wording ? wording->text : loss->reason);
	} else if (wording) {
		append_expanded(text, wording->text, recording_unit(recording), loss->count);
	} else {
		g_string_append_printf(text, "%s %s.", number, loss->reason);
	}
	/* Nobody should be told to change a setting for the sake of a trifle. */
	if (remedy && loss_wording_is_major(recording, loss))
		g_string_append_printf(text, " %s", remedy);
	return g_string_free(text, false);
}
