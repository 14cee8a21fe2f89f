#include "cli/outputs.h"

#include "cli/messages.h"
#include "cli/output_file.h"

#define FIELD(name) offsetof(struct outputs, name)

const struct option_spec output_options[] = {
	{ "output", 'o', "FILE", option_strings, FIELD(paths),
	  "write FILE, in the format of its ending; repeatable" },
	{ "format", 0, "NAME", option_string, FIELD(format_name), "the format for stdout" },
	{ "folded", 'f', NULL, option_flag, FIELD(folded), "the same as --format folded" },
	{ "frames", 0, "VIEW", option_string, FIELD(frames_name),
	  "mixed (the default), all, script or native" },
	{ "no-lines", 0, NULL, option_flag, FIELD(view.no_lines),
	  "merge script frames by function" },
	{ "depth", 0, "N", option_number, FIELD(depth), "only the innermost N frames", 1,
	  G_MAXINT32 },
	{ "top", 0, "N", option_number, FIELD(top), "only the N most frequent stacks", 1,
	  G_MAXINT32 },
	{ "delimited", 'd', NULL, option_flag, FIELD(view.delimited),
	  "a separator between user and kernel frames" },
	{ "annotations", 'a', NULL, option_flag, FIELD(view.annotated),
	  "add _[k] to kernel frames" },
	{ "address", 'A', NULL, option_flag, FIELD(view.addresses),
	  "in text, show address, offset and module" },
	{ 0 },
};

static bool choose_frames(struct outputs *outputs, GError **error)
{
	static const char *const names[] = {
		[VIEW_MIXED] = "mixed",
		[VIEW_ALL] = "all",
		[VIEW_SCRIPT] = "script",
		[VIEW_NATIVE] = "native",
	};

	for (size_t index = 0; index < G_N_ELEMENTS(names); index++) {
		if (g_str_equal(outputs->frames_name ?: names[VIEW_MIXED], names[index])) {
			outputs->view.frames = index;
			return true;
		}
	}
	return usage_error(error, "--frames takes mixed, all, script or native, not '%s'",
			   outputs->frames_name);
}

static bool choose_stdout_format(struct outputs *outputs, GError **error)
{
	const struct format **format = &outputs->stdout_format;

	if (!outputs->format_name) {
		*format = outputs->folded ? &folded_format : outputs->paths ? NULL : &text_format;
		return true;
	}
	*format = format_by_name(outputs->format_name);
	if (!*format) {
		g_autofree char *names = format_list(false);

		return usage_error(error, "there is no format '%s'\nThe formats are %s.",
				   outputs->format_name, names);
	}
	return options_exclude(outputs->folded, "-f", *format != &folded_format, "--format", error);
}

bool outputs_check(struct outputs *outputs, GError **error)
{
	outputs->view.depth = outputs->depth;
	outputs->view.top = outputs->top;
	if (!choose_frames(outputs, error) || !choose_stdout_format(outputs, error))
		return false;
	for (guint index = 0; outputs->paths && index < outputs->paths->len; index++) {
		const char *path = outputs->paths->pdata[index];
		g_autofree char *endings = format_list(true);

		if (!format_for_path(path))
			return usage_error(error,
					   "the ending of '%s' names no format\nUse one of %s.",
					   path, endings);
		if (!output_file_check(path, error))
			return false;
	}
	return true;
}

void outputs_announce(struct outputs *outputs, const char *heading)
{
	FILE *stream = outputs->stdout_format == &text_format ? stdout : stderr;

	outputs->view.heading = heading;
	if (outputs->stdout_format != &folded_format) {
		fprintf(stream, "%s\n", heading);
		fflush(stream);
	}
}

struct rendering {
	const struct format *format;
	struct view view;
	const struct recording *recording;
};

static void render(FILE *file, const void *context)
{
	const struct rendering *rendering = context;

	rendering->format->write(&rendering->view, rendering->recording, file);
}

/* `path` is NULL for stdout. */
static bool write_one(struct outputs *outputs, const char *path, const struct recording *recording,
		      struct output_job job)
{
	struct rendering rendering = { path ? format_for_path(path) : outputs->stdout_format,
				       outputs->view, recording };
	g_autoptr(GError) error = NULL;
	char *written = g_strdup(path);

	job.context = &rendering;
	/* stdout has had its heading. */
	if (!path)
		rendering.view.heading = NULL;
	if (!(path ? output_file_write(path, &job, &error)
		   : output_file_write_stdout(&job, &error))) {
		message_fail(error);
		rendering.view = outputs->view;
		g_free(written);
		written = output_file_rescue(rendering.format->ending, &job);
	}
	if (written)
		g_ptr_array_add(outputs->written, written);
	return !error;
}

bool outputs_write(struct outputs *outputs, const struct recording *recording,
		   const struct user *owner, int cancel_fd)
{
	struct output_job job = { .write = render, .owner = owner, .cancel_fd = cancel_fd };
	bool all_written = true;

	outputs->written = g_ptr_array_new_with_free_func(g_free);
	/* Files first: stdout may be a pipe that nobody reads. */
	for (guint index = 0; outputs->paths && index < outputs->paths->len; index++)
		all_written &= write_one(outputs, outputs->paths->pdata[index], recording, job);
	return (!outputs->stdout_format || write_one(outputs, NULL, recording, job)) && all_written;
}

void outputs_clear(struct outputs *outputs)
{
	g_clear_pointer(&outputs->paths, g_ptr_array_unref);
	g_clear_pointer(&outputs->written, g_ptr_array_unref);
}
