/*
 * One injection into a process: checks that it is safe, and chooses a thread for the remote calls.
 * All of this runs in a job of inject/remote_call/helper.h, and fails with the errors of
 * inject/remote_call/errors.h.
 */
#pragma once

#include "inject/remote_call/libraries.h"
#include "inject/remote_call/needs.h"
#include "inject/remote_call/remote_call.h"

struct injection;

/*
 * Waits for any other injection into the process to end. Returns NULL on failure. `cut_transfers`
 * is incremented for each read or write that a stop cuts short and that cannot be completed.
 */
struct injection *injection_begin(pid_t pid, unsigned int *cut_transfers, GError **error);

/* Also ends any remote calls, as injection_return_thread() does. */
void injection_end(struct injection *injection);

/* The result is valid until the next injection_borrow(), which may read the libraries again. */
const struct libraries *injection_libraries(const struct injection *injection);

/*
 * Checks the resource limits and every thread's seccomp filters, waits for a safe thread, and
 * begins remote calls on it. `injection` owns the result. Returns NULL on failure.
 */
struct remote_call *injection_borrow(struct injection *injection,
				     const struct injection_needs *needs, GError **error);

/* One attempt on one given thread. After NULL, `is_final` says that a retry is pointless. */
struct remote_call *injection_borrow_thread(struct injection *injection, pid_t tid,
					    const struct injection_needs *needs, bool *is_final);

/* Ends the remote calls, and detaches from the thread. */
void injection_return_thread(struct injection *injection);

/* Sets `error` from the errno of a remote call that has just failed. Returns false. */
bool injection_explain_call(const struct injection *injection, GError **error);
