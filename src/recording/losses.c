#include "recording/losses.h"

static const struct loss kinds[] = {
	[DROPPED_NO_ROOM] = { "counts_and_ring_full",
			      "the table of counts and the ring buffer were both full",
			      "Consider increasing --hash-storage-size or --buffer-size.",
			      LOSS_DROPPED },
	[DROPPED_STACK_UNKNOWN] = { "stack_never_arrived",
				    "counted under a stack that never arrived", NULL,
				    LOSS_DROPPED },
	[MISSED_NO_ROOM] = { "ring_full_for_stack", "the ring buffer had no room for a new stack",
			     "Consider increasing --buffer-size or --stack-storage-size.",
			     LOSS_MISSED },
	[MISSED_USER_STACK] = { "user_stack_unreachable",
				"the user stack is out of reach: 32-bit code, another PID "
				"namespace, or unknown mappings",
				"-K shows only kernel stacks.", LOSS_MISSED },
	[MISSED_KERNEL_STACK] = { "kernel_stack_unavailable", "the kernel would not give its stack",
				  "-U shows only user stacks.", LOSS_MISSED },
	[PARTIAL_TOO_DEEP] = { "too_deep", "deeper than the limit", NULL, LOSS_PARTIAL },
	[PARTIAL_NO_ROW] = { "no_unwind_row", "code with neither unwind rules nor a frame pointer",
			     NULL, LOSS_PARTIAL },
	[PARTIAL_UNREADABLE] = { "stack_unreadable", "stack memory could not be read or copied",
				 "In a burst of events, a larger --buffer-size may help.",
				 LOSS_PARTIAL },
	[PARTIAL_NOT_MAPPED] = { "address_unmapped", "a return address outside all known code",
				 NULL, LOSS_PARTIAL },
	[PARTIAL_BAD_ROW] = { "bad_unwind_row", "unwind rules that lead nowhere", NULL,
			      LOSS_PARTIAL },
	[PARTIAL_REMAPPED] = { "code_remapped", "code had just been mapped over other code", NULL,
			       LOSS_PARTIAL },
	[PARTIAL_SCRIPT_CHANGING] = { "script_frames_changing",
				      "the interpreter's frames were changing or unreadable", NULL,
				      LOSS_PARTIAL },
	[PARTIAL_SCRIPT_EARLY] = { "interpreter_unknown",
				   "the interpreter or its thread was not known yet", NULL,
				   LOSS_PARTIAL },
	[PARTIAL_SCRIPT_NAME] = { "script_name_unread",
				  "a script function's name could not be copied", NULL,
				  LOSS_PARTIAL },
	[EVENTS_SIDEBAND_LOST] = { "sideband_lost",
				   "times that news of fork, exec or mmap overflowed its buffer",
				   NULL, LOSS_EVENTS },
	[EVENTS_THROTTLED] = { "timer_throttled", "times that the kernel paused the timer",
			       "Consider lowering -F.", LOSS_EVENTS },
	[EVENTS_NAME_MAYBE_STALE] = { "name_maybe_stale",
				      "frames may bear the name of a function that theirs had just "
				      "replaced",
				      NULL, LOSS_EVENTS },
	[EVENTS_SOURCES_LATE] = { "sources_too_slow",
				  "source files left out, because reading them took too long", NULL,
				  LOSS_EVENTS },
	[EVENTS_SOURCES_UNFOLLOWED] = { "sources_too_many_processes",
					"source files may be left out, because there were too many "
					"processes",
					NULL, LOSS_EVENTS },
	[DROPPED_WAITS] = { "ring_full_for_wait", "the ring buffer had no room for a wait",
			    "Consider increasing --min-wait or --buffer-size.", LOSS_DROPPED },
	[EVENTS_SHORT_WAITS] = { "short_waits",
				 "microseconds left out, in waits shorter than --min-wait or begun "
				 "as capture ended",
				 NULL, LOSS_EVENTS },
	[EVENTS_WAITS_DROPPED] = { "wait_stacks_dropped",
				   "waits without a stack, because the ring buffer was full",
				   "Consider increasing --min-wait or --buffer-size.",
				   LOSS_EVENTS },
	[EVENTS_THREADS_UNFOLLOWED] = { "too_many_threads",
					"threads not followed, because there were too many at once",
					NULL, LOSS_EVENTS },
	[EVENTS_THREADS_UNREAD] = { "threads_unread",
				    "threads without a stack, because they exited or never held "
				    "still",
				    NULL, LOSS_EVENTS },
	[EVENTS_REQUESTS_UNFOLLOWED] = { "too_many_block_requests",
					 "block requests not followed, because too many were in "
					 "flight",
					 NULL, LOSS_EVENTS },
	[EVENTS_OVERWEIGHT] = { "bad_weight",
				"events left out, because their argument was negative, unreadable "
				"or over 2^40",
				NULL, LOSS_EVENTS },
	[EVENTS_PROBED_LATE] = { "probed_late",
				 "processes whose first events may be missing, because they were "
				 "probed once they had started",
				 NULL, LOSS_EVENTS },
	[EVENTS_PROBED_AGAIN] = { "probed_again",
				  "gaps of about a second in a process's events, because the "
				  "thread that its probes were tied to had exited",
				  NULL, LOSS_EVENTS },
	[EVENTS_UNPROBED] = { "probe_refused",
			      "processes whose events are missing, because the kernel would not "
			      "probe them",
			      "-p gives the reason.", LOSS_EVENTS },
	[EVENTS_SKIPPED] = { "bpf_recursion_misses",
			     "events, of any process, that the kernel skipped because it was "
			     "handling another",
			     NULL, LOSS_EVENTS },
	[EVENTS_PROBE_EVENTS_DROPPED] = { "usdt_events_dropped",
					  "events of static probes lost, because the ring buffer "
					  "was full",
					  NULL, LOSS_EVENTS },
	[EVENTS_PROBE_EVENTS_UNREADABLE] = { "usdt_arguments_unreadable",
					     "events of static probes whose arguments could not be "
					     "read",
					     NULL, LOSS_EVENTS },
	[EVENTS_HEAP_DROPPED] = { "heap_events_dropped",
				  "allocations or frees lost, because the ring buffer was full",
				  "Consider increasing --buffer-size or --sample-bytes.",
				  LOSS_EVENTS },
	[EVENTS_BLOCKS_UNFOLLOWED] = { "live_blocks_full",
				       "blocks counted as allocated but not as live, because the "
				       "table of live blocks was full",
				       "Consider a higher --sample-bytes or --live-blocks.",
				       LOSS_EVENTS },
	[EVENTS_NO_ALLOCATOR] = { "no_malloc_symbol",
				  "processes whose allocations are missing, because none of their "
				  "files has a symbol malloc",
				  "A static program must keep its symbols.", LOSS_EVENTS },
	[EVENTS_RESERVED] = { "reserved_at_startup",
			      "MiB that the interpreter set aside as it started count as "
			      "allocated, but not as live",
			      NULL, LOSS_EVENTS },
	[DROPPED_TOO_BUSY] = { "tracer_busy",
			       "transect was busy, and did not keep the thread waiting", NULL,
			       LOSS_DROPPED },
	[MISSED_NOT_CAUGHT] = { "not_caught_running", "the thread ran, but was not caught running",
				"BPF misses none: run transect with sudo.", LOSS_MISSED },
	[PARTIAL_IN_KERNEL] = { "in_kernel", "in the kernel, where only BPF can take a stack", NULL,
				LOSS_PARTIAL },
	[EVENTS_NOT_PERMITTED] = { "privileged_process",
				   "processes not followed, because they are set-id or another "
				   "user's",
				   NULL, LOSS_EVENTS },
	[EVENTS_CUT_SHORT] = { "writes_interrupted",
			       "writes of the target's that a stop may have cut short, as a signal "
			       "would",
			       "BPF stops nothing: run transect with sudo.", LOSS_EVENTS },
	[EVENTS_WAITS_FAILED] = { "waits_interrupted",
				  "timed waits of the target's that failed with EINTR, because "
				  "under ptrace even an ignored signal ends them",
				  "BPF stops nothing: run transect with sudo.", LOSS_EVENTS },
	[EVENTS_HEAP_TOO_BUSY] = { "heap_tracer_busy",
				   "allocations or frees lost, because transect was busy and did "
				   "not keep the thread waiting",
				   NULL, LOSS_EVENTS },
	[EVENTS_SHIM_UNREACHED] = { "heap_shim_unconnected",
				    "processes whose allocations are missing, because their shim "
				    "could not reach transect",
				    "It takes a free descriptor, /proc, and no seccomp filter "
				    "beyond transect's own.",
				    LOSS_EVENTS },
	[EVENTS_UNFOLLOWED] = { "too_many_processes",
				"processes not followed, because too many ran at once", NULL,
				LOSS_EVENTS },
	[EVENTS_PERF_LOST] = { "perf_lost_records", "records that perf lost", NULL, LOSS_EVENTS },
	[EVENTS_BCC_LOST] = { "bcc_lost_stacks",
			      "stack traces that the other profiler could not display", NULL,
			      LOSS_EVENTS },
};

void losses_add(struct recording *recording, enum capture_loss loss, uint64_t count)
{
	struct loss entry = kinds[loss];

	entry.count = count;
	if (loss != LOSS_NONE)
		recording_add_loss(recording, &entry);
}

const char *losses_code_of(const char *reason)
{
	for (size_t index = 0; index < G_N_ELEMENTS(kinds); index++)
		if (!g_strcmp0(reason, kinds[index].reason))
			return kinds[index].code;
	return NULL;
}
