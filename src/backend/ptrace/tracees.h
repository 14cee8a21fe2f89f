/*
 * Threads under ptrace. They run on, and all signals but ours reach them. One thread of ours must
 * do all of this: when it exits, the kernel lets go of them without stopping any.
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
	uint64_t born_ns; /* of its process's last fork or exec; 0 if older than the capture */
	struct sample_timer timer;
	bool awaits_dump;
	u8 dumped_state; /* enum thread_state, from before it was stopped */

	/* Private. */
	bool is_interrupted;
	struct blocked_call interrupted_call;
	int call_stops; /* still to come in a system call that is being made again */
};

struct tracee_listener {
	void (*on_birth)(void *context, struct tracee *tracee);
	/* `signal` is NULL after tracees_interrupt(). Returns whether it was one of ours. */
	bool (*on_stop)(void *context, struct tracee *tracee, const siginfo_t *signal);
	void (*on_end)(void *context, struct tracee *tracee, bool is_last);
	void (*on_loss)(void *context, enum capture_loss loss);
	void *context;
};

struct tracees;

/* `config` is borrowed. SIGCHLD must be blocked in every thread. */
struct tracees *tracees_new(const struct backend_config *config,
			    const struct tracee_listener *listener, GError **error);
void tracees_free(struct tracees *tracees);

/* Readable when one has stopped. */
int tracees_fd(const struct tracees *tracees);

/* Handles some of the stops so far. Returns false once a launched command has exited. */
bool tracees_serve(struct tracees *tracees);

struct tracee *tracees_find(const struct tracees *tracees, pid_t tid);

/* The caller frees the list. */
GList *tracees_list(const struct tracees *tracees);

/* For a thread that has just been seen running. */
void tracees_interrupt(struct tracee *tracee);

/*
 * For any thread. Returns false, and leaves it alone, if the stop would change what it does. It is
 * to be called until the thread has stopped.
 */
bool tracees_interrupt_harmlessly(struct tracee *tracee);

/* Any thread may call these. The first is about job control. */
bool tracees_command_is_stopped(const struct tracees *tracees);
unsigned int tracees_count_processes(const struct tracees *tracees);
