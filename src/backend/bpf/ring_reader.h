/*
 * Reads the BPF ring buffer and the map of counts. It finishes the walks that the kernel deferred,
 * loads the unwind rows that those used, and emits the events.
 */
#pragma once

#include "backend/bpf/process_sync.h"

struct ring_reader;

/* All are borrowed. */
struct ring_reader *ring_reader_new(const struct backend_context *context,
				    struct bpf_loader *loader, struct process_sync *sync,
				    GError **error);
void ring_reader_free(struct ring_reader *reader);

/* Readable when there are records that should not wait. */
int ring_reader_fd(const struct ring_reader *reader);

/* Emits the records so far. It returns even if they come faster than it can take them. */
void ring_reader_drain(struct ring_reader *reader);

/* Drains the ring, and emits the counts so far. `is_last` says that sampling has stopped. */
void ring_reader_collect(struct ring_reader *reader, bool is_last);

/* Walks a thread from the task iterator. The result is valid until the reader's next use. */
const struct sample_record *ring_reader_walk_blocked(struct ring_reader *reader,
						     const struct blocked_thread *thread,
						     const struct sample_record *sample);
