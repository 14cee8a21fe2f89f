/*
 * Walks the stack of a thread that ptrace has stopped. There are no side-band records here, so it
 * also reports each process's exec and mappings to the process table, from /proc.
 */
#pragma once

#include "abi/heap.h"
#include "backend/ptrace/tracees.h"
#include "process/table.h"

struct stack_reader;

/* The table is borrowed. */
struct stack_reader *stack_reader_new(struct process_table *processes);
void stack_reader_free(struct stack_reader *reader);

/* The tracee's process, with its present image. */
struct process *stack_reader_process(struct stack_reader *reader, const struct tracee *tracee);

/* The sample has the thread's ids and name. It is the caller's to change until the next walk. */
struct sample_record *stack_reader_walk(struct stack_reader *reader, const struct tracee *tracee);

/* After a walk: reads the `receiver` of a heap_record. */
void stack_reader_read_receiver(struct stack_reader *reader, char name[HEAP_RECEIVER_BYTES]);
