/* Reads the BPF maps of each thread's times and each process's block I/O. */
#pragma once

#include "backend/backend.h"
#include "backend/bpf/load/loader.h"

struct thread_times_reader;

/* Both are borrowed. */
struct thread_times_reader *thread_times_reader_new(const struct backend_context *context,
						    const struct bpf_loader *loader);
void thread_times_reader_free(struct thread_times_reader *reader);

/* Copies the threads' times, and deletes those of threads that have ended from the map. */
void thread_times_read(struct thread_times_reader *reader);
/* Emits what was read. Drain the ring buffer first, so that those threads' waits come before. */
void thread_times_emit(struct thread_times_reader *reader, enum threads_read occasion);
