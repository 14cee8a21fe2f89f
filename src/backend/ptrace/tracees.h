/*
 * The threads under ptrace. They keep running, and get every signal but the timer's and the shim's.
 * One thread must make all these calls: when it exits, the kernel detaches without stopping any.
 */
#pragma once

#include <signal.h>

#include "abi/types.h"
#include "backend/config.h"
#include "backend/ptrace/sample_timer.h"
#include "ptrace/blocked_call.h"
#include "recording/losses.h"

struct tracee {
	pid_t pid, tid;
	uint64_t image_start_ns; /* the last fork or exec; 0 if before the capture */
	struct sample_timer timer;
	bool awaits_dump;
	u8 dumped_state; /* enum thread_state, from before it was stopped */

	/* Private. */
	bool is_interrupted;
	struct blocked_call interrupted_call;
	int call_stops; /* syscall stops still to come in a system call that is being repeated */
};

struct tracee_callbacks {
	void (*on_new_thread)(void *context, struct tracee *tracee);
	/* `signal` is NULL after tracees_interrupt(). Returns true to suppress the signal. */
	bool (*on_stop)(void *context, struct tracee *tracee, const siginfo_t *signal);
	void (*on_end)(void *context, struct tracee *tracee, bool is_last);
	void (*on_loss)(void *context, enum capture_loss loss);
	void *context;
};

struct tracees;

/* Seizes the target, or returns NULL. `config` is borrowed. Every thread must block SIGCHLD. */
struct tracees *tracees_new(const struct backend_config *config,
			    const struct tracee_callbacks *callbacks, GError **error);
void tracees_free(struct tracees *tracees);

/* Readable when a tracee has stopped. */
int tracees_fd(const struct tracees *tracees);

/* Handles some of the stops so far. Returns false once a launched command has exited. */
bool tracees_serve(struct tracees *tracees);

struct tracee *tracees_find(const struct tracees *tracees, pid_t tid);

/* The caller frees the list. */
GList *tracees_list(const struct tracees *tracees);

/* For a thread that has just been seen running. */
void tracees_interrupt(struct tracee *tracee);

/*
 * For a thread in any state. Returns false, and leaves the thread alone, if a stop would change its
 * behaviour. Call it until the thread has stopped.
 */
bool tracees_interrupt_harmlessly(struct tracee *tracee);

/* Any thread may call these. The first means a stop by job control. */
bool tracees_command_is_stopped(const struct tracees *tracees);
unsigned int tracees_count_processes(const struct tracees *tracees);
