/* Keeps a tracee from dequeuing a signal that the kernel meant for the main thread. */
#pragma once

#include <sys/types.h>

/*
 * The kernel wakes the main thread for most process-directed signals, but a thread that leaves a
 * ptrace stop first would dequeue them. The main thread would then stay asleep, and some
 * interpreters run signal handlers only there. So the tracer calls this before it resumes `tid`. It
 * waits only while such a signal is pending and the main thread is waiting for a CPU, and for 500
 * ms at most.
 */
void pending_signals_await_main_thread(pid_t tid);
