/* Fills the recording's timeline from the kernel's table of threads, an interval at a time. */
#pragma once

#include "backend/bpf/task_iterator.h"

struct timekeeper;

/* All arguments are borrowed. The recording's times count from `start_ns`. */
struct timekeeper *timekeeper_new(struct bpf_loader *loader, struct subjects *subjects,
				  struct symbolizer *symbolizer, struct recording *recording,
				  u64 start_ns);
void timekeeper_free(struct timekeeper *keeper);

/* The index of the life of the thread with this id, which is added if it is new. */
uint32_t timekeeper_lifetime(struct timekeeper *keeper, u64 thread, pid_t pid, pid_t tid);

/* These look for the function that a thread was started with. */
void timekeeper_note_birth(struct timekeeper *keeper, const struct thread_record *record);
void timekeeper_note_called(struct timekeeper *keeper, const struct called_thread *thread);
void timekeeper_note_stack(struct timekeeper *keeper, pid_t tid, uint32_t stack);

/* Ends an interval. `threads` is the kernel's table, of struct thread_times, read just after
 * `now_ns`. */
void timekeeper_tick(struct timekeeper *keeper, const GArray *threads, u64 now_ns);
