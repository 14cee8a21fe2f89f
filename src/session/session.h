/*
 * A session runs one capture from start to end: it opens the pipeline, releases a launched command,
 * and loops until the target exits, the time is up or a signal comes. It prints nothing and writes
 * no file: its listener does that.
 */
#pragma once

#include "session/governor.h"
#include "session/launch.h"
#include "session/lifetime.h"
#include "session/periods.h"
#include "session/worker.h"

struct session;

/* Callbacks, in the order in which they are first called. Only `on_step` may be NULL. */
struct session_listener {
	/* The pipeline is ready. A failure ends the session before it starts. */
	bool (*on_open)(struct session *session, GError **error);
	/* Capture has begun, and a launched command is about to be released. */
	void (*on_start)(struct session *session);
	/* The recording has been brought up to date. */
	void (*on_update)(struct session *session);
	/* On each pass of the loop, at normal priority, for live output. False ends the capture. */
	bool (*on_step)(struct session *session, bool is_updated);
	/* At least once a second, and more often in the first. */
	void (*on_tick)(struct session *session);
	/* On each tick, if there is no `on_step`. */
	void (*on_progress)(struct session *session, uint64_t elapsed_ns);
	/* A period has been cut from the recording, and may still be added to. */
	void (*on_cut)(struct session *session, struct recording *period);
	/* A period has ended. Called on the worker thread, except for the last period. */
	void (*on_period)(struct session *session, const struct period *period, bool is_last);
	/* Capture has ended, and the worker is idle. Slow symbolization is still to come. */
	void (*on_stop)(struct session *session);
	/* The recording is complete, and the pipeline is about to be freed. */
	void (*on_finish)(struct session *session, bool target_has_exited);
};

struct session {
	/* Set by the caller. What they point to is borrowed. */
	struct pipeline_options options; /* its backend and `programs` are chosen here */
	struct recording *recording;
	struct launch *launch; /* NULL without a command */
	struct lifetime *lifetime; /* NULL if no exit ends the session */
	uint64_t duration_ns; /* 0 for no limit */
	struct periods periods;
	struct governor governor;
	int cancel_fd; /* the capture ends when it is readable */
	int input_fd; /* wakes the loop for `on_step` when readable; may be -1 */
	bool is_interactive; /* progress is shown, so ticks are more frequent */
	struct session_listener listener;
	void *context; /* the listener's */

	/* For the listener. */
	struct pipeline *pipeline;
	struct worker worker;

	/* Private. */
	struct period period; /* owned by the worker's job */
};

/* Returns false if the capture could not be set up. The modes are freed in any case. */
bool session_run(struct session *session, GError **error);

/* Whether the launched command's exec failed, so that nothing was captured. */
bool session_never_ran(const struct session *session);

/* In continuous mode, after session_run(): passes the last period to `on_period`. */
void session_end_last_period(struct session *session);
