/* Keeps a recording in a SQLite database, and reads it back. */
#pragma once

#include <sqlite3.h>

#include "recording/recording.h"

/* How every SQLite file starts, with the final NUL. */
#define STORE_MAGIC "SQLite format 3"

/* The suffix of the rollback journal, which remains if a commit is interrupted. */
#define STORE_JOURNAL_ENDING "-journal"

struct store_contents {
	struct view view; /* stored as the one to show, and used for the view `functions` */
	bool no_samples; /* also omits stacks, frames and threads: for the small views only */
	const char *only_view; /* if set, other views may be left empty */
	bool no_source;
	bool all_source; /* or else only the hot lines of libraries */
};

struct store;

/*
 * Opens a store that writes a growing recording to `path`, which must hold a recording without
 * samples, or to memory if `path` is NULL. The recording is borrowed. Returns NULL on failure.
 * Errors give only the cause, and their code is a GFileError.
 */
struct store *store_open(const char *path, const struct recording *recording,
			 const struct store_contents *contents, GError **error);

/*
 * Commits what is new; new samples must be sealed. While a reader locks the file, the commit is
 * deferred to the next call, or fails if this is the `last`. After a failure the file is as of the
 * previous commit, and the store can only be closed.
 */
bool store_commit(struct store *store, bool last, GError **error);

/*
 * The two halves of store_commit(). store_stage() reads the recording and inserts what is new into
 * SQLite's cache. store_commit_staged() writes the file, and reports a failure of either. It does
 * not touch the recording, so it may run on another thread while that changes. Only one thread at a
 * time may use the store. Both need permission to write the journal.
 */
void store_stage(struct store *store, bool last);
bool store_commit_staged(struct store *store, GError **error);

void store_close(struct store *store);

/* A whole recording as a database in memory, for the caller to close. */
sqlite3 *store_in_memory(const struct recording *recording, const struct store_contents *contents);

/* The caller frees the result. On failure it is NULL, and the error does not name the file. */
struct recording *store_read_file(const char *path, GError **error);
struct recording *store_read_bytes(const void *bytes, size_t size, GError **error);

/* Private: the path in a form that SQLite takes neither for a URI nor for ":memory:". */
static inline char *store_plain_path(const char *path)
{
	return g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
}
