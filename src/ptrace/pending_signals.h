/* Keeps a stopped thread from taking a signal that the kernel meant for the main thread. */
#pragma once

#include <sys/types.h>

/*
 * The kernel wakes the main thread for most signals to a process, but any thread that leaves a
 * ptrace stop first would take them. The main thread would then sleep on, and in Python only that
 * one runs handlers. So the tracer calls this before it lets `tid` go. It waits only while such a
 * signal is pending and the main thread is waiting for a CPU, and for 500 ms at most.
 */
void pending_signals_await_main_thread(pid_t tid);
