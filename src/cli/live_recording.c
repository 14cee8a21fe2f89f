#include "cli/live_recording.h"

#include <string.h>

#include "cli/messages.h"
#include "cli/output_file.h"
#include "recording/store.h"

struct live_recording {
	struct outputs *outputs;
	const char *path;
	const struct recording *recording;
	bool begun;
	struct store *store; /* NULL after a failure */
};

static void give_up(struct live_recording *live, const GError *error)
{
	g_autofree char *message = g_strdup_printf(
		"cannot keep %s up to date: %.*s\n"
		"Capture goes on in memory, and the file is tried again at the end.",
		live->path, (int)strcspn(error->message, "\n"), error->message);

	message_warn(message);
	g_clear_pointer(&live->store, store_close);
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
	struct live_recording live = { outputs, first_recording(outputs), recording };

	return live.path ? g_memdup2(&live, sizeof(live)) : NULL;
}

static bool begin(struct live_recording *live, GError **error)
{
	struct store_contents contents = { live->outputs->report.view };
	g_autoptr(Recording) empty = recording_new();

	live->begun = true;
	if (outputs_replace(live->outputs, live->path, empty, error))
		live->store = store_open(live->path, live->recording, &contents, error);
	return live->store;
}

void live_recording_commit(struct live_recording *live)
{
	g_autoptr(GError) error = NULL;

	if (live && (live->begun ? live->store != NULL : begin(live, &error)))
		store_commit(live->store, false, &error);
	if (error)
		give_up(live, error);
}

void live_recording_finish(struct live_recording *live)
{
	if (!live)
		return;
	if (live->store && store_commit(live->store, true, NULL))
		g_ptr_array_add(live->outputs->written, g_strdup(live->path));
	store_close(live->store);
	g_free(live);
}
