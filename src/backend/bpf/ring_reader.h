/* Moves what the kernel has seen, its ring buffer and its counts, into the recording. */
#pragma once

#include "abi/threads.h"
#include "symbolize/stack_builder.h"

struct collector;

/* All arguments are borrowed. */
struct collector *collector_new(const struct capture_options *options, struct bpf_loader *loader,
				struct subjects *subjects, struct symbolizer *symbolizer,
				struct recording *recording, GError **error);
void collector_free(struct collector *collector);

struct collector_listener {
	/* Told of each sample, as it arrives. May be NULL. */
	void (*on_sample)(void *context, const struct count_key *key, struct resolved_stack stack);
	/* Takes the records of threads, waits and taps. */
	void (*on_record)(void *context, const struct record_header *header, size_t size);
	void *context;
};

void collector_listen(struct collector *collector, const struct collector_listener *listener);

/* The stack that the kernel has described under this id. Returns false if it has not arrived. */
bool collector_find_stack(struct collector *collector, pid_t pid, u64 id,
			  struct resolved_stack *stack);

/* Takes the stack of a thread that the iterator has listed. */
struct resolved_stack collector_walk_blocked(struct collector *collector,
					     const struct blocked_thread *blocked,
					     const struct sample_record *record);

/* Readable when records should not wait. */
int collector_fd(const struct collector *collector);

/* Takes the records so far. It returns even if they come faster than it can take them. */
void collector_take_records(struct collector *collector);

/* Takes the records and counts so far. `last` says that the timers have stopped. */
void collector_take_counts(struct collector *collector, bool last);
