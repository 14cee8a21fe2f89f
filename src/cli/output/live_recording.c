#include "cli/output/live_recording.h"

#include <errno.h>
#include <string.h>

#include "cli/options/messages.h"
#include "cli/output/output_file.h"
#include "recording/store/file.h"
#include "recording/store/store.h"

struct live_recording {
	struct outputs *outputs;
	const char *path;
	const struct recording *recording;
	bool begun;
	struct safe_path resolved; /* SQLite creates its journal there, as `resolved.user` */
	struct store *store; /* NULL after a failure */
};

static bool enter_user(const struct live_recording *live, struct user_scope *scope, GError **error)
{
	if (!user_enter(live->resolved.user, scope))
		return set_failure(error, "%s", g_strerror(errno));
	return true;
}

static bool stage(struct live_recording *live, bool last, GError **error)
{
	struct user_scope scope;
	bool has_entered = enter_user(live, &scope, error);

	if (has_entered)
		store_stage(live->store, last);
	user_leave(&scope);
	return has_entered;
}

static bool commit_staged(struct live_recording *live, GError **error)
{
	struct user_scope scope;
	bool committed = enter_user(live, &scope, error) && store_commit_staged(live->store, error);

	user_leave(&scope);
	return committed;
}

static void close_store(struct live_recording *live)
{
	struct user_scope scope;

	/* Closing may roll back the journal. If enter_user() fails, our VFS still guards that. */
	enter_user(live, &scope, NULL);
	g_clear_pointer(&live->store, store_close);
	user_leave(&scope);
	safe_path_clear(&live->resolved);
}

static void give_up(struct live_recording *live, const GError *error)
{
	g_message("cannot keep %s up to date: %.*s\n"
		  "Capture goes on in memory, and the file is tried again at the end.",
		  live->path, (int)strcspn(error->message, "\n"), error->message);
	close_store(live);
}

static const char *first_recording(const struct outputs *outputs)
{
	for (guint index = 0; outputs->paths && index < outputs->paths->len; index++) {
		const char *path = outputs->paths->pdata[index];

		if (format_for_path(path) == &recording_format && !output_file_is_special(path))
			return path;
	}
	return NULL;
}

struct live_recording *live_recording_new(struct outputs *outputs,
					  const struct recording *recording)
{
	struct live_recording live = { outputs, first_recording(outputs), recording,
				       .resolved = SAFE_PATH_INIT };

	return live.path ? g_memdup2(&live, sizeof(live)) : NULL;
}

static bool begin(struct live_recording *live, GError **error)
{
	struct store_contents contents = { live->outputs->report.view,
					   .all_source = live->outputs->report.all_source };
	g_autoptr(Recording) empty = recording_new();
	struct output_kept kept;
	struct user_scope scope;

	live->begun = true;
	if (!outputs_replace(live->outputs, live->path, empty, &kept, error))
		return false;
	live->resolved = kept.resolved;
	if (!store_file_guard(live->resolved.path, kept.fd))
		return set_failure(error, "this SQLite cannot open it safely");
	if (enter_user(live, &scope, error))
		live->store = store_open(live->resolved.path, live->recording, &contents, error);
	user_leave(&scope);
	return live->store;
}

static void commit_or_give_up(void *live)
{
	g_autoptr(GError) error = NULL;

	if (!commit_staged(live, &error))
		give_up(live, error);
}

void live_recording_commit(struct live_recording *live, struct worker *worker)
{
	g_autoptr(GError) error = NULL;

	/* If a slow disk keeps the worker busy, the next commit includes these changes. */
	if (!live || (worker && !worker_is_idle(worker)) || (live->begun && !live->store))
		return;
	if ((!live->begun && !begin(live, &error)) || !stage(live, false, &error))
		give_up(live, error);
	else if (worker)
		worker_run(worker, commit_or_give_up, live);
	else
		commit_or_give_up(live);
}

void live_recording_finish(struct live_recording *live)
{
	if (!live)
		return;
	if (live->store && stage(live, true, NULL) && commit_staged(live, NULL))
		g_ptr_array_add(live->outputs->written, g_strdup(live->path));
	close_store(live);
	g_free(live);
}
