/* Keeps a stopped thread from taking a signal that the kernel meant for the main thread. */
#pragma once

#include <sys/types.h>

/*
 * The kernel wakes the main thread for a signal to the process, but any thread that leaves a ptrace
 * stop first would take it. The main thread would then sleep on, and in Python only that one runs
 * handlers. So the tracer calls this before it lets `tid` go. It returns at once unless such a
 * signal is pending, and else when the main thread has run, or after 500 ms.
 */
void pending_signals_await_main_thread(pid_t tid);
