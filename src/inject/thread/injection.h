/*
 * One injection into a process: checks that it is safe, and borrows a thread for remote calls.
 * All of this runs in a job of inject/remote_call/helper.h. Errors are as
 * inject/remote_call/errors.h has them.
 */
#pragma once

#include "inject/remote_call/libraries.h"
#include "inject/remote_call/needs.h"
#include "inject/remote_call/remote_call.h"

struct injection;

/*
 * Waits for any other injection into the process to end. `cut_transfers` is increased for each read
 * or write that a stop cuts short, and that cannot be finished.
 */
struct injection *injection_begin(pid_t pid, unsigned int *cut_transfers, GError **error);

/* Gives back a borrowed thread too. */
void injection_end(struct injection *injection);

/* These may be read again at each attempt to borrow. */
const struct libraries *injection_libraries(const struct injection *injection);

/* Checks the limits and every thread's filters, and then waits for a thread that is safe. */
struct remote_call *injection_borrow(struct injection *injection,
				     const struct injection_needs *needs, GError **error);

/* One attempt on one thread. After NULL, `is_final` says whether another would be in vain. */
struct remote_call *injection_borrow_thread(struct injection *injection, pid_t tid,
					    const struct injection_needs *needs, bool *is_final);

/* Ends the remote calls, and lets the thread go on. */
void injection_give_back(struct injection *injection);

/* Sets the error for a remote call that has just failed. Returns false. */
bool injection_explain_call(const struct injection *injection, GError **error);
