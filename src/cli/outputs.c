#include "cli/outputs.h"

#include <errno.h>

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

struct job {
	const struct format *format;
	const struct view *view;
	const struct recording *recording;
};

static void run_job(FILE *file, void *context)
{
	const struct job *job = context;

	job->format->write(job->view, job->recording, file);
}

static void rescue(struct outputs *outputs, struct job *job, const struct user *owner,
		   const GError *error)
{
	char *path = output_file_rescue(job->format->ending, owner, run_job, job);

	message_fail(error);
	if (path)
		g_ptr_array_add(outputs->written, path);
}

static bool write_stdout(struct outputs *outputs, const struct recording *recording,
			 const struct user *owner)
{
	struct view view = outputs->view;
	struct job job = { outputs->stdout_format, &view, recording };

	view.heading = NULL;
	run_job(stdout, &job);
	/* A reader such as head has all it wants. */
	if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
		return true;

	g_autoptr(GError) error = g_error_new(G_FILE_ERROR, g_file_error_from_errno(errno),
					      "cannot write to stdout: %s", g_strerror(errno));

	job.view = &outputs->view;
	rescue(outputs, &job, owner, error);
	return false;
}

bool outputs_write(struct outputs *outputs, const struct recording *recording,
		   const struct user *owner)
{
	bool all_written = true;

	outputs->written = g_ptr_array_new_with_free_func(g_free);
	/* Files first: stdout may be a pipe that nobody reads. */
	for (guint index = 0; outputs->paths && index < outputs->paths->len; index++) {
		const char *path = outputs->paths->pdata[index];
		struct job job = { format_for_path(path), &outputs->view, recording };
		g_autoptr(GError) error = NULL;

		if (output_file_write(path, owner, run_job, &job, &error)) {
			g_ptr_array_add(outputs->written, g_strdup(path));
		} else {
			rescue(outputs, &job, owner, error);
			all_written = false;
		}
	}
	return (!outputs->stdout_format || write_stdout(outputs, recording, owner)) && all_written;
}

void outputs_clear(struct outputs *outputs)
{
	g_clear_pointer(&outputs->paths, g_ptr_array_unref);
	g_clear_pointer(&outputs->written, g_ptr_array_unref);
}
